#include "core/planner/steps/step_text.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/text.h"
#include "oci/platform.h"

namespace headroom {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

/// The parts between any of the characters in `separators`.
std::vector<std::string_view> parts_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t start = text.find_first_not_of(separators); start != kNone;) {
    const std::size_t end = text.find_first_of(separators, start);
    parts.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return parts;
}

std::vector<std::string_view> words_of(std::string_view text) { return parts_of(text, " \t\r\n"); }

bool is_one_of(std::string_view word, std::string_view list) { return std::ranges::count(words_of(list), word) > 0; }

bool mentions(std::string_view text, std::string_view list) {
  return std::ranges::any_of(words_of(list), [&](std::string_view word) { return text.find(word) != kNone; });
}

std::string_view program_of(std::string_view word) { return word.substr(word.rfind('/') + 1); }

/// Whether a command line has one of the words in `list`, with or without a folder before it.
bool has_word(std::string_view text, std::string_view list) {
  return std::ranges::any_of(parts_of(text, " ;&|()"),
                             [&](std::string_view word) { return is_one_of(program_of(word), list); });
}

/// Where the command starts: after the build arguments and the shell that a builder puts in front of it.
std::size_t command_start(const std::vector<std::string_view>& words, std::size_t at) {
  const bool has_args = at < words.size() && words[at].starts_with('|');
  std::size_t shell =
      at + (has_args ? 1 + std::min<std::size_t>(parse_unsigned(words[at].substr(1)).value_or(0), words.size()) : 0);
  if (shell >= words.size()) return at;
  const auto is_shell = [](std::string_view word) { return is_one_of(program_of(word), "sh bash ash dash zsh"); };
  if (has_args && std::ranges::any_of(words, is_shell)) shell = std::ranges::find_if(words, is_shell) - words.begin();
  if (!is_shell(words[shell])) return shell;
  for (std::size_t i = shell + 1; i < std::min(words.size(), shell + 6); ++i) {
    if (words[i].starts_with('-') && words[i].ends_with('c')) return i + 1;
  }
  return shell;
}

}  // namespace

std::string step_text(std::string_view recorded) {
  constexpr std::string_view kExec = "mount / from exec ";
  if (recorded == kUnnamedFileStep) return std::string{recorded};
  if (recorded.ends_with(" # buildkit")) recorded.remove_suffix(11);
  if (recorded.starts_with('[')) recorded.remove_prefix(std::min(recorded.find(']'), recorded.size() - 1) + 1);
  if (const std::size_t nop = recorded.find("#(nop)"); nop != kNone) recorded.remove_prefix(nop + 6);
  const bool bare_command = recorded.starts_with(kExec) || recorded.starts_with("/bin/") || recorded.starts_with('|');
  if (recorded.starts_with(kExec)) recorded.remove_prefix(kExec.size());

  const std::vector<std::string_view> words = words_of(recorded);
  if (words.empty() || (!bare_command && !is_one_of(words.front(), "RUN COPY ADD WORKDIR"))) return {};
  std::string text{bare_command ? "RUN" : words.front()};
  std::size_t at = bare_command ? 0 : 1;
  if (text == "RUN") at = command_start(words, at);
  while (at < words.size() && words[at].starts_with("--")) ++at;
  for (; at < words.size(); ++at) text.append(" ").append(words[at]);
  // It is shown and stored.
  static const RE2 login{R"((https?://)[^/ ]*@)", RE2::Latin1};
  static const RE2 token{R"((?i)([?&][\w-]*(?:token|key|secret|password|signature|sig)=)[^&\s"']*)", RE2::Latin1};
  RE2::GlobalReplace(&text, login, R"(\1)");
  RE2::GlobalReplace(&text, token, R"(\1)");
  return text;
}

std::string_view keyword_of(std::string_view text) { return text.substr(0, text.find(' ')); }

double similarity(std::string_view a, std::string_view b) {
  const auto distinct = [](std::string_view text) {
    const std::vector<std::string_view> words = words_of(text);
    return std::set<std::string_view>{words.begin(), words.end()};
  };
  const std::set<std::string_view> first = distinct(a);
  const std::set<std::string_view> second = distinct(b);
  const auto common =
      static_cast<double>(std::ranges::count_if(first, [&](auto word) { return second.contains(word); }));
  return common == 0 ? 0 : common / (static_cast<double>(first.size() + second.size()) - common);
}

CommandKind command_kind(std::string_view text) {
  constexpr std::string_view kInstallers =
      "apt apt-get apk dnf microdnf yum zypper pacman pip pip3 uv poetry conda mamba micromamba npm yarn pnpm bun gem "
      "bundle composer cargo go make cmake ninja bazel mvn mvnw gradle gradlew dotnet pipenv pipx pdm hatch";
  constexpr std::string_view kTrivial =
      "echo printf true false : test [ set export cd pwd ls id uname sleep exit mkdir rmdir rm ln touch sed date "
      "useradd groupadd usermod adduser addgroup ldconfig update-alternatives update-ca-certificates chmod chown chgrp";
  text.remove_prefix(keyword_of(text).size());
  if (has_word(text, kInstallers)) return CommandKind::installs;
  for (const std::string_view command : parts_of(text, ";&|(`")) {
    const std::vector<std::string_view> words = words_of(command);
    // Changing a whole tree's modes copies it into the new layer.
    const bool trivial =
        words.empty() || (is_one_of(program_of(words.front()), kTrivial) && !mentions(command, "-R -hR --recursive"));
    if (!trivial) return CommandKind::other;
  }
  return CommandKind::trivial;
}

bool cleans_up(std::string_view text) {
  return has_word(text, "rm clean apt apt-get dnf yum --no-cache --no-cache-dir");
}
bool uses_conda(std::string_view text) { return has_word(text, "conda mamba micromamba"); }
bool uses_system_installer(std::string_view text) { return has_word(text, "apt apt-get apk dnf microdnf yum zypper"); }

std::optional<std::pair<std::string, std::string>> fixed_architecture(std::string_view text) {
  const bool adapts = mentions(text, "TARGETARCH TARGETPLATFORM uname print-arch");
  for (const std::string_view word : words_of(text)) {
    const bool sets_goarch = word.starts_with("GOARCH=") && !mentions(word, "$");
    const bool names_download = !adapts && mentions(word, "://");
    if (!sets_goarch && !names_download) continue;
    for (const std::string_view name : words_of("amd64 x86_64 arm64 aarch64 ppc64le s390x riscv64")) {
      if (mentions(word, name)) return std::pair{std::string{word}, Platform::of("linux", name).architecture};
    }
  }
  return std::nullopt;
}

}  // namespace headroom
