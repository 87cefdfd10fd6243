#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files.h"
#include "base/json.h"
#include "model/pause.h"
#include "os/process_tree.h"

namespace headroom {

/// Something that takes space, for an account of a job.
struct Part {
  std::string kind;
  std::string name;
  Bytes bytes;

  bool operator==(const Part&) const = default;
};

/// What a job asked for and took on one filesystem.
struct JobDisk {
  Path mount;
  Space need;
  Space used_before;
  Bytes available_before;
  Space written;  ///< What the last scan found to be the job's.
  Space used_at_scan;
  Space recent;  ///< Its part of what the disk has grown by since then.
  Space peak;
  bool filled = false;
  /// The disk's growth is not put down to the job: its own writes are counted, or it only reads a build's context
  /// there.
  bool apart = false;

  bool operator==(const JobDisk&) const = default;
};

/// What a job's own commands have shown it to use.
struct Claims {
  /// While a build ran. One that still runs ends at `TimePoint::max()`.
  struct Span {
    TimePoint from;
    TimePoint to;

    bool operator==(const Span&) const = default;
  };

  std::set<std::string> images;  ///< As `docker images` names them.
  std::set<std::string> built;
  std::set<std::string> pushed;
  std::vector<Span> builds;

  bool operator==(const Claims&) const = default;
};

/// A job's hold on items and room. Once it has ended and was measured, it is the record of that job.
struct Lease {
  std::int64_t id = 0;
  std::int64_t parent = 0;  ///< The lease of the job within which this command runs.
  std::string job;          ///< The same each time the job runs.
  std::string run;          ///< Which time it is.
  std::string runner;       ///< Has one job at a time. Empty if there is no such thing.
  uid_t user = 0;
  std::optional<ProcessId> process;  ///< None for a job that is known by its containers.
  Path workspace;

  TimePoint asked;
  std::optional<TimePoint> admitted;
  std::optional<TimePoint> ended;
  TimePoint expires;

  std::vector<JobDisk> disks;
  Bytes memory_need;
  Claims claims;
  bool is_command = false;  ///< It is `run`'s, not a hook's.
  bool is_build = false;    ///< It is one build from start to end.
  bool alone = true;        ///< No other job has run beside it, so all growth of the disks is its own.
  bool released = false;    ///< It gave up what it alone made.
  bool guessed = false;     ///< Its need is a guess, which only other guesses have to respect.
  bool quiet = false;       ///< It has written nothing for a while, so a guess no longer counts.

  Bytes memory_peak;
  std::optional<int> exit_code;
  std::vector<Part> parts;   ///< The largest things that it has made.
  std::vector<Part> layers;  ///< Its largest layers.
  std::vector<Part> pruned;  ///< What was removed for it, as far as it is listed.
  Bytes pruned_bytes;
  std::vector<Pause> pauses;
  std::string project;  ///< "acme/web". Empty if it has none.

  bool operator==(const Lease&) const = default;

  bool running() const { return admitted && !ended; }
  /// A job and the commands that it runs under leases of their own.
  std::int64_t family() const { return parent != 0 ? parent : id; }
  /// The sum of one figure over its disks.
  Space total(Space JobDisk::*figure) const;
  bool filled() const;
};

/// The form in which the ledger and the socket carry a lease.
Json to_json(const Lease& lease);
Lease lease_from(const Json& json);

}  // namespace headroom
