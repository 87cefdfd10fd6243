#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/lease.h"

/// What a job says to whoever keeps the leases, and what it is told.
namespace headroom {

/// As the socket vouches for it.
struct Caller {
  uid_t user = 0;
  pid_t pid = 0;
};

struct JobStart {
  std::string job;
  std::string run;
  std::string runner;
  Path workspace;
  pid_t process = 0;  ///< The caller or one of its ancestors.

  std::optional<std::string> need;  ///< As the user wrote them. Only these can fail a job.
  std::optional<std::string> need_inodes;
  std::optional<Bytes> need_memory;
  std::map<Path, Space> planned;  ///< By mount. With neither, the job's history says what to expect.
  bool plan_is_partial = false;   ///< The history counts too, where it says more.
  Duration wait{};
  Claims claims;
  bool is_command = false;
  bool builds = false;  ///< It is one build from start to end.
  /// No process lasts until the job's script starts, so the lease follows none until that start takes it over.
  bool before_checkout = false;
  std::string project;
};

struct Admission {
  std::optional<Lease> lease;  ///< None if the job is refused.
  std::string basis;           ///< Where the need comes from: "asked", "planned", "history" or "default".
  std::vector<std::string> shortages;
  std::vector<std::string> warnings;
  bool taken_over = false;  ///< The job has had this lease since before its checkout.
};

struct JobEnd {
  std::int64_t lease = 0;  ///< Or else the caller's lease with this runner, or else with this process.
  std::string runner;
  pid_t process = 0;
  std::optional<int> exit_code;
  bool release = false;
  std::map<Path, Space> highest_use;  ///< By mount, from a caller that sampled more often.
  std::vector<std::string> filled;    ///< Mounts.
};

Json to_json(const JobStart& start);
Json to_json(const Admission& admission);
Json to_json(const JobEnd& end);
JobStart job_start_from(const Json& json);
Admission admission_from(const Json& json);
JobEnd job_end_from(const Json& json);

}  // namespace headroom
