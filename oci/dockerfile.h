#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace headroom {

/// One instruction, with its continuation lines joined. Variables are not expanded.
struct Instruction {
  std::string keyword;  ///< In capitals.
  int line = 0;
  std::vector<std::pair<std::string, std::string>> flags;  ///< `--from=a` is {"from", "a"}.
  std::set<std::string> bare_flags;                        ///< Those without `=`.
  std::string arguments;                                   ///< All that follows the flags.
  std::optional<std::vector<std::string>> list;            ///< The arguments, where they are a JSON array.
  std::vector<std::string> heredocs;                       ///< Their bodies.

  /// The last value of a flag.
  std::optional<std::string> flag(std::string_view name) const;
};

struct Stage {
  Instruction from;
  std::string base;  ///< As written.
  std::string name;  ///< In lower case; empty if it has none.
  std::vector<Instruction> instructions;
};

/// A Dockerfile as BuildKit's parser divides it.
struct Dockerfile {
  std::string name;  ///< For messages.
  char escape = '\\';
  std::string syntax;  ///< The frontend's image, if a directive names one.
  std::vector<Instruction> global_args;
  std::vector<Stage> stages;

  /// Throws a usage error that names the line.
  static Dockerfile parse(std::string_view saved, std::string name);

  /// Whether a frontend other than Docker's reads the file, which may then mean anything.
  bool has_custom_syntax() const;
  /// "Dockerfile, line 3"
  std::string place(int line) const;
  Error error(int line, std::string_view cause, Hint hint) const;
};

/// Reads the text of an ONBUILD trigger. Nothing if it is no instruction.
std::optional<Instruction> parse_trigger(std::string_view text);

/// Splits at white space outside quotes. Quotes and escapes stay in the words.
std::vector<std::string> quoted_words(std::string_view text, char escape);

}  // namespace headroom
