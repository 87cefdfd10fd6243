#pragma once

#include <sys/types.h>

#include <vector>

namespace headroom {

/// While it lives, a process of root's has only a user's rights over files, so no link in that user's home can lead it
/// to a file that the user could not touch. It holds for all threads, and does nothing for the caller's own user.
class ActingAs {
 public:
  ActingAs(uid_t user, gid_t group);
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs() { restore(); }

 private:
  void restore() const;

  bool changed_ = false;
  gid_t own_group_;
  std::vector<gid_t> own_groups_;
};

}  // namespace headroom
