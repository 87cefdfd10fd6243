#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "commands/message.h"

namespace headroom {

/// An option or a positional argument, as the command line declares it.
struct Option {
  enum class Takes { nothing, one, many };

  std::string name;  ///< "--file", or "CONTEXT" for a positional argument.
  std::string help;
  Takes takes = Takes::nothing;
  std::string value_name;  ///< "FILE"
  std::string alias;       ///< "-f"
  bool required = false;
};

/// What the user typed, the global options included, by `Option::name`.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> given) : given_{std::move(given)} {}

  bool has(const std::string& name) const { return given_.contains(name); }
  std::vector<std::string> all(const std::string& name) const;
  std::vector<Path> paths(const std::string& name) const;
  /// The last value, if any.
  std::optional<std::string> value(const std::string& name) const;

  /// `convert(value(name))`, with the option's name added to an error that it throws.
  template <typename Convert>
  auto parsed(const std::string& name, Convert convert) const -> std::optional<decltype(convert(std::string{}))> {
    const std::optional<std::string> text = value(name);
    if (!text) return std::nullopt;
    try {
      return convert(*text);
    } catch (const Error& error) {
      throw error.within(name);
    }
  }

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

/// `convert` of each value of an option, with the option's name added to an error.
template <typename Convert>
auto parse_each(const Arguments& arguments, const std::string& name, Convert convert) {
  std::vector<decltype(convert(std::string{}))> values;
  for (const std::string& text : arguments.all(name))
    values.push_back(*Arguments{{{name, {text}}}}.parsed(name, convert));
  return values;
}

/// Throws a usage error if `option` was given together with any of the others.
void refuse_beside(const Arguments& arguments, const std::string& option, std::initializer_list<const char*> others);

/// `--state`, or its default.
Path state_folder_of(const Arguments& arguments);

/// Has the agent carry out an operation if it answers, and otherwise does so in this process. The answer is JSON if
/// the user asked for that, or if `json` is set.
Reply perform(const Arguments& arguments, const std::string& operation, const Json& parameters, bool json = false);

}  // namespace headroom
