#include "core/jobs/new_clients.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "core/jobs/engine_command.h"

namespace headroom {
namespace {

/// Bounds the cost beside a build that starts thousands of processes a second.
constexpr std::uint64_t kMostPerLook = 64;

std::string line_of(const Path& file) {
  try {
    return std::string{trim(read_file(file).value_or(""))};
  } catch (const Error&) {
    return {};  // The process has just ended, or is hidden from this user.
  }
}

}  // namespace

NewClients::NewClients(Path proc) : proc_{std::move(proc)}, newest_{newest_id()} {}

/// The last figure in this file is the id that was given out last, to a process or a thread.
std::uint64_t NewClients::newest_id() const {
  const std::string line = line_of(proc_ / "loadavg");
  return parse_unsigned(line.substr(line.rfind(' ') + 1)).value_or(0);
}

// A process that has not yet executed its program has its parent's name. One look at each id is enough all the same:
// the clients are Go programs, which start threads at once, and those have the new name.
bool NewClients::any() {
  const std::uint64_t before = std::exchange(newest_, newest_id());
  const std::uint64_t count = std::min(newest_ >= before ? newest_ - before : newest_, kMostPerLook);
  for (std::uint64_t id = newest_; id > newest_ - count; --id) {
    const std::string name = line_of(proc_ / std::to_string(id) / "comm");
    if (EngineCommand::is_client(name) || name == "buildctl") return true;
  }
  return false;
}

}  // namespace headroom
