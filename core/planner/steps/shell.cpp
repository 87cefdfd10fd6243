#include "core/planner/steps/shell.h"

#include <re2/re2.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t kMostCommands = 300;

/// Words as they are written, by command. Redirections and comments are left out.
std::vector<Words> divide(std::string_view script) {
  static const std::string word =
      R"((?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|\$\((?:[^()]|\([^()]*\))*\)|\$\{[^}]*\}|[^\s;&|()<>\\'"`])+)";
  static const RE2 gap{R"((?:[ \t\r]|\\\n)+|#[^\n]*|(?s:\d*[<>]+&?[ \t]*)" + word + ")", RE2::Latin1};
  static const RE2 whole_word{"(?s)(" + word + ")", RE2::Latin1};
  std::vector<Words> commands(1);
  for (re2::StringPiece rest{script.data(), script.size()}; !rest.empty() && commands.size() <= kMostCommands;) {
    if (RE2::Consume(&rest, gap)) continue;
    if (std::string found; RE2::Consume(&rest, whole_word, &found)) {
      commands.back().push_back(std::move(found));
      continue;
    }
    rest.remove_prefix(1);
    if (!commands.back().empty()) commands.emplace_back();
  }
  return commands.size() > kMostCommands ? std::vector<Words>{} : commands;
}

bool is_assignment(const std::string& word) {
  static const RE2 assignment{R"(^[A-Za-z_]\w*=)", RE2::Latin1};
  return RE2::PartialMatch(word, assignment);
}

bool only_leads_in(std::string_view word) {
  return std::ranges::count(split("if then elif else fi do done ! { } time sudo env exec command export", ' '), word) >
         0;
}

Words expand_words(const Words& written, const Variables& variables, ExpansionBudget& budget) {
  Words words;
  for (const std::string& word : written) {
    if (only_leads_in(word) && std::ranges::all_of(words, is_assignment)) continue;
    try {
      const std::string value = expand(word, variables, '\\', budget);
      if (is_assignment(word) || word.find_first_of("'\"`(\\") != std::string::npos) {
        words.push_back(value);
      } else {
        for (const std::string_view part : split(value, ' ')) words.emplace_back(part);
      }
    } catch (const Error&) {
      words.push_back(word);  // Shells know more forms than Dockerfiles do.
    }
  }
  return words;
}

}  // namespace

bool is_worth_reading(std::string_view script) {
  static const RE2 programs{R"(\b(?:pip[\d.]*|uv|venv|chown|chgrp|chmod)\b)", RE2::Latin1};
  return RE2::PartialMatch({script.data(), script.size()}, programs);
}

std::vector<ShellCommand> read_commands(std::string_view script, Variables variables, Path folder,
                                        ExpansionBudget& budget) {
  std::vector<ShellCommand> commands;
  for (const Words& written : divide(script)) {
    const Words words = expand_words(written, variables, budget);
    const auto program = std::ranges::find_if_not(words, is_assignment);
    for (const auto& [name, value] : variables) budget.spend(name.size() + value.size());
    ShellCommand command{{program, words.end()}, folder, variables};
    for (const std::string& word : std::span{words.begin(), program})
      command.environment[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    if (command.words.empty()) {
      variables = std::move(command.environment);
    } else if (command.program() == "cd") {
      folder = path_in(folder, command.words.back());
    } else if ((*program == "." || *program == "source") && command.words.back().ends_with("bin/activate")) {
      const Path programs = path_in(folder, command.words.back()).parent_path();
      variables["VIRTUAL_ENV"] = programs.parent_path();
      variables["PATH"] = programs.native() + ":" + variables["PATH"];
    } else {
      commands.push_back(std::move(command));
    }
  }
  return commands;
}

Path path_in(const Path& folder, const Path& path) {
  const Path whole = (folder / path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

}  // namespace headroom
