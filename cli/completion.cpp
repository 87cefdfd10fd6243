#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"

namespace headroom {
namespace {

bool is_positional(const Option& option) { return !option.name.starts_with('-'); }

std::vector<Option> joined(std::vector<Option> options, const std::vector<Option>& more) {
  std::ranges::copy_if(more, std::back_inserter(options), std::not_fn(is_positional));
  return options;
}

/// One branch of a `case` for each command: the words that may follow it, and the options that take a value.
std::string bash_branches(const Command& command, const std::string& path, const std::vector<Option>& inherited) {
  const std::vector<Option> options = joined(inherited, command.options);
  std::vector<std::string> commands;
  std::vector<std::string> flags{"--help"};
  std::vector<std::string> valued;
  for (const Option& option : options) {
    flags.push_back(option.name);
    if (option.takes == Option::Takes::nothing) continue;
    valued.push_back(option.name);
    if (!option.alias.empty()) valued.push_back(option.alias);
  }
  std::string nested;
  for (const Command& child : command.subcommands) {
    commands.push_back(child.name);
    nested += bash_branches(child, path + " " + child.name, options);
  }
  return fmt::format("    '{}') commands='{}' flags='{}' valued='{}' ;;\n{}", path, join(commands, " "),
                     join(flags, " "), join(valued, " "), nested);
}

std::string zsh_text(std::string_view text) {
  std::string escaped;
  for (const char c : text)
    escaped += std::string_view{"[]:\\"}.find(c) == std::string_view::npos ? std::string(1, c) : std::string{'\\', c};
  return escaped;
}

std::string zsh_specifications(const std::vector<Option>& options) {
  std::string text;
  for (const Option& option : options) {
    const char* action = option.value_name == "FILE" ? "_files" : option.value_name == "DIR" ? "_files -/" : " ";
    const bool valued = option.takes != Option::Takes::nothing;
    for (const std::string& name : {option.name, option.alias}) {
      if (name.empty()) continue;
      text += " \\\n    " +
              shell_word(fmt::format("{}{}{}[{}]{}", option.takes == Option::Takes::many ? "*" : "", name,
                                     valued && name.starts_with("--") ? "=" : "", zsh_text(option.help),
                                     valued ? fmt::format(":{}:{}", zsh_text(option.value_name), action) : ""));
    }
  }
  return text;
}

std::string zsh_functions(const Command& command, const std::string& function, const std::vector<Option>& inherited) {
  const std::vector<Option> options = joined(inherited, command.options);
  if (command.subcommands.empty()) {
    return fmt::format("{}() {{\n  _arguments -S{} \\\n    '*:argument:_files'\n}}\n\n", function,
                       zsh_specifications(options));
  }
  std::string nested;
  std::string commands;
  for (const Command& child : command.subcommands) {
    nested += zsh_functions(child, function + "_" + child.name, options);
    commands += "\n    " + shell_word(child.name + ":" + child.summary);
  }
  return fmt::format(R"({0}{1}() {{
  local context state state_descr line
  local -A opt_args
  local -a commands=({2})
  _arguments{3} \
    '1:command:->command' '*::argument:->argument' && return
  case $state in
    command) _describe command commands ;;
    argument) (( $+functions[{1}_$words[1]] )) && {1}_$words[1] ;;
  esac
}}

)",
                     nested, function, commands, zsh_specifications(options));
}

}  // namespace

std::string bash_completion(const Command& program) {
  return fmt::format(R"sh(# shellcheck shell=bash

_headroom_words() {{
  case $1 in
{}  esac
}}

# Where it offers nothing, bash offers the names of files.
_headroom() {{
  local path=headroom commands flags valued word typed=${{COMP_WORDS[COMP_CWORD]}} previous=
  _headroom_words "$path"
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ $word != -- ]] || return 0
    if [[ " $valued " != *" $previous "* && " $commands " == *" $word "* ]]; then
      path+=" $word"
      _headroom_words "$path"
    fi
    [[ $word == = ]] || previous=$word
  done
  [[ " $valued " != *" $previous "* ]] || return 0
  [[ $typed != -* ]] || commands=$flags
  mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$typed")
}}

complete -o default -F _headroom headroom
)sh",
                     bash_branches(program, "headroom", {}));
}

std::string zsh_completion(const Command& program) {
  return "#compdef headroom\n\n" + zsh_functions(program, "_headroom_command", {}) + "_headroom_command \"$@\"\n";
}

}  // namespace headroom
