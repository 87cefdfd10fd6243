#include "core/eviction/brake/turn.h"

#include <fcntl.h>

namespace headroom {
namespace {

/// Each locks a byte of its own.
enum Holder { kAgent, kAttendant };

struct flock lock_of(Holder holder) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = holder, .l_len = 1};
}

}  // namespace

BrakeTurn::BrakeTurn(const Path& state_folder)
    : file_{::open((state_folder / "brake.lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)} {}

void BrakeTurn::take_over() const {
  const struct flock lock = lock_of(kAgent);
  ::fcntl(file_.get(), F_OFD_SETLK, &lock);
}

bool BrakeTurn::is_mine() const {
  struct flock agents = lock_of(kAgent);
  const struct flock own = lock_of(kAttendant);
  return ::fcntl(file_.get(), F_OFD_GETLK, &agents) != 0 ||
         (agents.l_type == F_UNLCK && ::fcntl(file_.get(), F_OFD_SETLK, &own) == 0);
}

}  // namespace headroom
