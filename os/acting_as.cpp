#include "os/acting_as.h"

#include <fmt/core.h>
#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace headroom {

ActingAs::ActingAs(uid_t user, gid_t group) : own_group_{::getegid()} {
  if (user == ::geteuid()) return;
  const std::string name = fmt::format("the user {}", user);
  if (::geteuid() != 0) throw Error{ErrorKind::denied, "only root may act as " + name, Hint{"run it with sudo"}};
  own_groups_.resize(std::max(::getgroups(0, nullptr), 0));
  if (::getgroups(static_cast<int>(own_groups_.size()), own_groups_.data()) < 0 || ::setgroups(0, nullptr) != 0)
    throw errno_error("act as", name);
  changed_ = true;
  if (::setegid(group) == 0 && ::seteuid(user) == 0) return;
  const Error error = errno_error("act as", name);
  restore();
  throw Error{error};
}

void ActingAs::restore() const {
  if (!changed_) return;
  if (::seteuid(0) != 0 || ::setegid(own_group_) != 0 || ::setgroups(own_groups_.size(), own_groups_.data()) != 0)
    std::abort();  // All that follows would be done as the wrong user.
}

}  // namespace headroom
