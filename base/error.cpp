#include "base/error.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace headroom {

Error::Error(ErrorKind kind, const std::string& message, Hint hint)
    : std::runtime_error{message}, kind_{kind}, hint_{std::move(hint.text)} {}

Error Error::of(const std::exception& thrown) {
  const auto* error = dynamic_cast<const Error*>(&thrown);
  return error != nullptr ? *error : Error{ErrorKind::failed, thrown.what()};
}

std::string Error::describe() const { return hint_.empty() ? what() : fmt::format("{}; {}", what(), hint_); }

Error Error::within(std::string_view context) const {
  return Error{kind_, fmt::format("{}: {}", context, what()), Hint{hint_}};
}

Error errno_error(std::string_view action, std::string_view object) {
  const int code = errno;
  const std::string message = fmt::format("cannot {} {}: {}", action, object, std::generic_category().message(code));
  switch (code) {
    case EACCES:
    case EPERM:
      return Error{ErrorKind::denied, message, Hint{"run as root, or as a user who has that right"}};
    case ENOSPC:
    case EDQUOT:
      return Error{ErrorKind::disk_full, message, Hint{"free some space on that filesystem"}};
    default:
      return Error{ErrorKind::failed, message};
  }
}

}  // namespace headroom
