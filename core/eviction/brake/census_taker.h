#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/eviction/brake/pods.h"
#include "core/eviction/brake/sandboxes.h"

namespace headroom {

/// Sorts the host's processes into writers, and finds what each has written, and where. Needs root.
class CensusTaker {
 public:
  explicit CensusTaker(const Freezer& freezer) : counters_{freezer} {}

  const std::vector<EngineDisks>& engines() const { return engines_; }
  void set_engines(std::vector<EngineDisks> engines);
  PodWriters& pods() { return pods_; }

  /// A writer that has ended is in one more census, with its last writes.
  const Census& take(const std::vector<Lease>& leases, const std::function<bool(const std::string&)>& is_paused);
  const Census& last() const { return census_; }

 private:
  using Process = WriteCounters::Process;

  /// What is remembered of a writer beside what the census shows.
  struct Details {
    std::function<std::future<std::optional<ContainerFacts>>()> ask;
    std::future<std::optional<ContainerFacts>> answer;
    Stopwatch since_asked;
    std::optional<ContainerFacts> container;
    Path log_file;
    std::string log_on;
    std::optional<Bytes> log_size;
    std::set<std::string> last_disks;
    Stopwatch since_seen_writing;
  };

  struct Client {
    ProcessId id;
    bool builds = false;
    bool fetches = false;
  };

  /// The key of its writer, `kEngine`, or nothing.
  std::string classify(const Process& process, const std::vector<Lease>& leases);
  std::string sandbox_key(const Process& process);
  const Lease* lease_above(const Process& process, const std::vector<Lease>& leases) const;
  void note_client(const Process& process, const std::vector<Lease>& leases);
  void find_disks(Writer& writer, Details& details, const std::vector<pid_t>& writing) const;
  static void follow_container(Writer& writer, Details& details, const std::vector<Lease>& leases);

  WriteCounters counters_;
  PodWriters pods_;
  std::vector<EngineDisks> engines_;
  std::map<pid_t, std::pair<ProcessId, std::string>> sandbox_keys_;
  std::map<pid_t, Client> clients_;
  std::map<std::string, Details> details_;
  Census census_;
  TimePoint taken_ = wall_time();
};

}  // namespace headroom
