#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace headroom {

enum class ErrorKind {
  failed,       ///< Anything that has no kind of its own.
  usage,        ///< A bad argument, configuration or input file: the user can correct it.
  corrupt,      ///< Data from a disk or a server is not what its format promises.
  denied,       ///< The caller lacks a right.
  unreachable,  ///< A server did not answer, or not in time.
  disk_full,    ///< A write met ENOSPC; freeing space and retrying may help.
  busy,         ///< A limit on work under way is reached; trying again later may help.
};

/// The documented exit codes.
enum class ExitCode { done = 0, failed = 1, usage = 2, no_room = 3 };

/// What the user can do about an error.
struct Hint {
  std::string text;
};

/// The one exception type. Its message names the object and the cause; its hint gives the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, Hint hint = {});

  /// Any exception as one.
  static Error of(const std::exception& thrown);

  ErrorKind kind() const { return kind_; }
  const std::string& hint() const { return hint_; }
  ExitCode exit_code() const { return kind_ == ErrorKind::usage ? ExitCode::usage : ExitCode::failed; }

  /// The message and the remedy, on one line.
  std::string describe() const;

  /// The same error, with `context` (a file and line, a source) in front of its message.
  Error within(std::string_view context) const;

 private:
  ErrorKind kind_;
  std::string hint_;
};

/// The error for a failed system call, as "cannot ACTION OBJECT: cause". Reads errno, so call it at once.
Error errno_error(std::string_view action, std::string_view object);

}  // namespace headroom
