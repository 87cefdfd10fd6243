#include "core/planner/steps/shell.h"

#include <re2/re2.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "base/word_list.h"

namespace headroom {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t kMostCommands = 300;

/// Words as they are written, by command, with any `||` that leads to it. Redirections and comments are left out.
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
    if (!commands.back().empty() && commands.back() != Words{"||"}) commands.emplace_back();
    const bool is_alternative = rest.starts_with("||");
    if (is_alternative) commands.back() = {"||"};
    rest.remove_prefix(is_alternative ? 2 : 1);
  }
  return commands.size() > kMostCommands ? std::vector<Words>{} : commands;
}

bool is_assignment(const std::string& word) {
  static const RE2 assignment{R"(^[A-Za-z_]\w*=)", RE2::Latin1};
  return RE2::PartialMatch(word, assignment);
}

bool only_leads_in(std::string_view word) {
  return is_among(word, "|| if then elif else fi esac do done ! { } time sudo env exec command export");
}

bool names_unset_variable(re2::StringPiece word, const Variables& variables) {
  static const RE2 reference{R"(\$\{?(\w+))", RE2::Latin1};
  for (std::string name; RE2::FindAndConsume(&word, reference, &name);) {
    if (!variables.contains(name)) return true;
  }
  return false;
}

Words expand_words(const Words& written, const Variables& variables, bool has_unseen_variables,
                   ExpansionBudget& budget) {
  Words words;
  for (const std::string& word : written) {
    if (only_leads_in(word) && std::ranges::all_of(words, is_assignment)) continue;
    if (has_unseen_variables && names_unset_variable(word, variables)) {
      words.push_back(word);
      continue;
    }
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

std::vector<ShellCommand> read_commands(std::string_view script, Variables variables, bool has_unseen_variables,
                                        Path folder, ExpansionBudget& budget) {
  std::vector<ShellCommand> commands;
  int open_branches = 0;
  for (const Words& written : divide(script)) {
    for (auto word = written.begin(); word != written.end() && (only_leads_in(*word) || *word == "case"); ++word) {
      if (*word == "if" || *word == "case") ++open_branches;
      if (*word == "fi" || *word == "esac") --open_branches;
    }
    const Words words = expand_words(written, variables, has_unseen_variables, budget);
    const auto program = std::ranges::find_if_not(words, is_assignment);
    for (const auto& [name, value] : variables) budget.spend(name.size() + value.size());
    ShellCommand command{
        {program, words.end()}, folder, variables, open_branches > 0 || (!written.empty() && written.front() == "||")};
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
      has_unseen_variables |= is_among(*program, ". source for while read eval");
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
