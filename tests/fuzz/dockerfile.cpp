#include "oci/dockerfile.h"

#include <algorithm>

#include "base/text.h"
#include "oci/dockerignore.h"
#include "oci/expansion.h"
#include "tests/fuzz/target.h"

namespace headroom::fuzz {
namespace {

std::vector<Instruction> instructions_of(const Dockerfile& file) {
  std::vector<Instruction> all = file.global_args;
  for (const Stage& stage : file.stages) {
    all.push_back(stage.from);
    all.insert(all.end(), stage.instructions.begin(), stage.instructions.end());
  }
  return all;
}

/// Expands each word, and lets those with `=` set variables for the later ones.
void expand_all(const Dockerfile& file) {
  Variables variables{{"EMPTY", ""}, {"PATH", "/usr/local/bin:/usr/bin"}};
  ExpansionBudget budget;
  for (const Instruction& instruction : instructions_of(file)) {
    if (instruction.keyword == "ONBUILD") parse_trigger(instruction.arguments);
    for (const std::string& word : quoted_words(instruction.arguments, file.escape)) {
      const std::string expanded = expand(word, variables, file.escape, budget);
      require(expanded == word || word.find_first_of("$'\"\\`") != std::string::npos, "a plain word stays as it is");
      const std::size_t equals = expanded.find('=');
      if (equals != std::string::npos) variables[expanded.substr(0, equals)] = expanded.substr(equals + 1);
    }
  }
}

void check_saved_on_windows(std::string_view text, const Dockerfile& file) {
  if (text.find_first_of("\r\xef\xfe\xff") != std::string_view::npos) return;
  std::string saved = "\xef\xbb\xbf";
  for (const char c : text) saved += c == '\n' ? std::string{"\r\n"} : std::string{c};
  const auto same = [](const Instruction& a, const Instruction& b) {
    return a.keyword == b.keyword && a.line == b.line && a.flags == b.flags && a.arguments == b.arguments &&
           a.heredocs == b.heredocs;
  };
  require(std::ranges::equal(instructions_of(file), instructions_of(Dockerfile::parse(saved, "saved")), same),
          "CRLF and a byte order mark change nothing");
}

/// `fnmatch` is the model for removing a prefix or a suffix.
void check_pattern(std::string_view text) {
  const std::string pattern{text.substr(0, 8)};
  const std::string value{text.substr(pattern.size(), 16)};
  if (pattern.find_first_not_of("*?abc/.") != std::string::npos || value.find('\0') != std::string::npos) return;
  std::optional<std::string> shortest_prefix_off;
  std::string longest_suffix_off = value;
  for (std::size_t length = 0; length <= value.size(); ++length) {
    const std::size_t rest = value.size() - length;
    if (!shortest_prefix_off && matches_pattern(pattern, value.substr(0, length)))
      shortest_prefix_off = value.substr(length);
    if (matches_pattern(pattern, value.substr(rest))) longest_suffix_off = value.substr(0, rest);
  }
  require(expand("${V#" + pattern + "}", {{"V", value}}) == shortest_prefix_off.value_or(value) &&
              expand("${V%%" + pattern + "}", {{"V", value}}) == longest_suffix_off,
          "patterns match as in a shell");
}

bool run(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 3);
  check_pattern(parts[2]);
  const auto rules = unless_refused(ErrorKind::usage, [&] { return IgnoreRules::parse(parts[1], ".dockerignore"); });
  const auto source = unless_refused(ErrorKind::usage, [&] { return PathPattern::of_source(parts[2]); });
  for (const std::string_view path : {"a/b", "src/main.c", "a/b/c/d.log"}) {
    const std::string_view top = path.substr(0, path.find('/'));
    if (rules && rules->judge(top, {}).left_out && !rules->judge(path, rules->judge(top, {})).left_out)
      require(rules->may_keep_below(top), "no file that is kept lies in a folder that is passed over");
    if (source && source->matches(path)) require(source->reaches_into(top), "a source reaches what it matches");
  }
  const auto file = unless_refused(ErrorKind::usage, [&] { return Dockerfile::parse(parts[0], "Dockerfile"); });
  if (!file) return false;
  check_saved_on_windows(parts[0], *file);
  const auto expands = [&] {
    expand_all(*file);
    return true;
  };
  return unless_refused(ErrorKind::usage, expands).has_value();
}

}  // namespace

Target dockerfile() {
  const std::string stages = R"(#!/bin/build
# syntax=docker/dockerfile:1
ARG BASE=debian:12
FROM --platform=$BUILDPLATFORM ${BASE} AS build
RUN --mount=type=cache,target="/a b" make \
  # comment
  all
FROM scratch
COPY --from=build /a /b
)";
  const std::string quotes = "# escape=`\nFROM a\nENV A=\"b `\" $PATH\" `\n C='$d'\nCMD [\"a\", \"b\"]\nLABEL a=b\n";
  const std::string heredocs =
      "FROM a\nRUN <<EOF cat - 3<<-'END'\n$PATH\nEOF\n\tb\n\tEND\nONBUILD COPY <<A /a\nA\nRUN echo $((1 << 2))\n";
  const std::string expansions = R"(FROM a
ENV A=${PATH#*/} B=${A##*/}${A%:*}${A%%b?n*} C=${A/bin/$B}${A//[/\}}
ENV A=$A$A$A$A D=${EMPTY:-${X-x}}${A:+y}${A+z}${A:?no}${1}$@
ENV A=$A$A$A$A B=${A//*u?r/$A}
)";
  const std::string patterns = join_parts(
      {"FROM a\nADD . /\n", "# comment\n**/*.log\n!a/**/d.log\n/src/../[a-c]?\n**.c\n", "*a?*b/**cab.b/cab/c"});
  return {{stages, quotes, heredocs, expansions, patterns}, run};
}

}  // namespace headroom::fuzz
