#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/clock.h"

namespace headroom {

/// A process, told apart from any other that has had or will have its number.
struct ProcessId {
  pid_t pid = 0;
  std::uint64_t start = 0;  ///< In clock ticks after boot.
  std::string boot;

  bool operator==(const ProcessId&) const = default;
};

struct ProcessFacts {
  ProcessId id;
  pid_t parent = 0;
  std::string name;  ///< Its first 15 bytes.
  Bytes memory;      ///< Resident.

  TimePoint started() const;
};

/// Nothing once it has ended.
std::optional<ProcessFacts> read_process(pid_t pid);
bool is_running(const ProcessId& process);
std::vector<std::string> command_line_of(pid_t pid);

/// The process, its parent, and so on.
std::vector<ProcessFacts> lineage_of(pid_t pid);

/// The host's processes. A refresh reads only those that are new, so that it can be frequent.
class ProcessTree {
 public:
  void refresh();

  /// `root` and all below it, as they are now.
  std::vector<ProcessFacts> below(pid_t root) const;
  /// Those with one of these names.
  std::vector<pid_t> named(std::initializer_list<std::string_view> names) const;

 private:
  struct Known {
    pid_t parent = 0;
    std::string name;
    int looks = 0;
  };
  std::map<pid_t, Known> known_;
};

}  // namespace headroom
