#include "store/state/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/error.h"

namespace headroom {

Path default_state_folder() {
  if (::geteuid() == 0) return "/var/lib/headroom";
  if (const std::optional<std::string> state = environment("XDG_STATE_HOME")) return Path{*state} / "headroom";
  if (const std::optional<std::string> home = environment("HOME")) return Path{*home} / ".local/state/headroom";
  throw Error{ErrorKind::usage, "there is no state folder, as HOME is not set", Hint{"name one with --state"}};
}

std::optional<StateLock> StateLock::try_take(const Path& folder) {
  std::error_code problem;
  // Others may reach the socket in it, but not open the folder: whoever can do that can also take its lock.
  if (std::filesystem::create_directories(folder, problem)) ::chmod(folder.c_str(), 0711);
  if (problem == std::errc::no_space_on_device || problem == std::errc::read_only_file_system) return StateLock{Fd{}};
  Fd opened{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!opened) {
    if (problem) errno = problem.value();
    throw Error{ErrorKind::usage, errno_error("use the state folder", folder.native()).what(),
                Hint{"name a folder that you may write with --state"}};
  }
  if (::flock(opened.get(), LOCK_EX | LOCK_NB) == 0) return StateLock{std::move(opened)};
  if (errno == EWOULDBLOCK) return std::nullopt;
  throw errno_error("lock", folder.native());
}

}  // namespace headroom
