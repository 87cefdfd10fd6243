#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "base/log.h"
#include "base/version.h"
#include "cli/commands.h"

namespace headroom {
namespace {

using Takes = Option::Takes;

void declare(CLI::App& app, const Option& option) {
  const std::string names = option.alias.empty() ? option.name : option.alias + "," + option.name;
  if (option.takes == Takes::nothing) {
    app.add_flag(names)->description(option.help)->disable_flag_override();
    return;
  }
  CLI::Option* declared = app.add_option(names)->description(option.help)->type_name(option.value_name);
  declared->required(option.required);
  const bool positional = !option.name.starts_with('-');
  if (positional && option.takes == Takes::many) declared->expected(1, -1)->allow_extra_args();
  if (!positional || option.takes == Takes::many) declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void collect(const CLI::App& app, const std::vector<Option>& options,
             std::map<std::string, std::vector<std::string>>& given) {
  for (const Option& option : options) {
    const CLI::Option* parsed = app.get_option(option.name);
    if (parsed->count() > 0) given[option.name] = parsed->results();
  }
}

void declare(CLI::App& app, const Command& command) {
  CLI::App* declared = app.add_subcommand(command.name, command.summary);
  declared->footer(fmt::format("Example:\n  {}", command.example));
  for (const Option& option : command.options) declare(*declared, option);
  for (const Command& nested : command.subcommands) declare(*declared, nested);
}

/// The innermost command that was named, if it can run. Adds its options and those of the commands around it.
const Command* chosen_command(const CLI::App& app, const std::vector<Command>& commands,
                              std::map<std::string, std::vector<std::string>>& given) {
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    const CLI::App& parsed = *app.get_subcommand(command.name);
    collect(parsed, command.options, given);
    return command.subcommands.empty() ? &command : chosen_command(parsed, command.subcommands, given);
  }
  return nullptr;
}

}  // namespace

Reply dispatch(const Command& program, std::span<char*> argv) {
  CLI::App app{program.summary, program.name};
  app.footer(fmt::format("Example:\n  {}", program.example));
  app.set_version_flag("--version", fmt::format("{} {}", program.name, version()));
  app.fallthrough()->require_subcommand(0, 1);
  for (const Option& option : program.options) declare(app, option);
  for (const Command& command : program.subcommands) declare(app, command);

  const auto help_hint = [&] {
    std::string words;
    for (auto chosen = app.get_subcommands(); !chosen.empty(); chosen = chosen.front()->get_subcommands()) {
      words += chosen.front()->get_name() + " ";
    }
    return Hint{fmt::format("see headroom {}--help", words)};
  };
  // What follows `run --` is another program's, and CLI11 would take words such as "[a,b]" apart.
  const auto is = [](std::string_view word) { return [word](const char* given) { return given == word; }; };
  const auto dashes = std::ranges::find_if(argv, is("--"));
  const auto own_end = std::any_of(argv.begin(), dashes, is("run")) ? dashes : argv.end();
  try {
    app.parse(static_cast<int>(own_end - argv.begin()), argv.data());
  } catch (const CLI::CallForVersion&) {
    return {.output = app.version() + '\n'};
  } catch (const CLI::CallForHelp&) {
    return {.output = app.help()};
  } catch (const CLI::ParseError& error) {
    throw Error{ErrorKind::usage, error.what(), help_hint()};
  }

  std::map<std::string, std::vector<std::string>> given;
  collect(app, program.options, given);
  const Command* command = chosen_command(app, program.subcommands, given);
  if (command == nullptr) throw Error{ErrorKind::usage, "no command was given", help_hint()};
  if (own_end != argv.end()) {
    if (command->name != "run") throw Error{ErrorKind::usage, "only run takes a command after --", help_hint()};
    given["COMMAND"].insert(given["COMMAND"].end(), own_end + 1, argv.end());
  }
  const Arguments arguments{std::move(given)};
  const log::Level least = arguments.has("--verbose") ? log::Level::debug
                           : arguments.has("--quiet") ? log::Level::error
                                                      : log::Level::info;
  log::configure(least, command->name == "agent" ? log::Style::daemon : log::Style::command);
  return command->run(arguments);
}

}  // namespace headroom
