#pragma once

#include <map>
#include <vector>

#include "core/eviction/brake/brake.h"
#include "os/process_tree.h"
#include "store/state/ledger.h"

namespace headroom {

/// Takes the quick looks at running jobs: which images their commands name, when they build, and how much disk and
/// memory there is in use. It needs no scan and no lock. For one thread at a time.
class Sampler {
 public:
  /// It passes the leases on to `brake`, and the brake's figures and pauses to the ledger.
  explicit Sampler(Brake& brake) : brake_{brake} {}

  /// Samples the open leases, or only the one with this id, and ends those that have lapsed. Returns them all.
  std::vector<Lease> sample(Ledger& ledger, std::optional<std::int64_t> only = {});

 private:
  std::vector<Lease> sample_leases(Ledger& ledger, std::optional<std::int64_t> only);
  void sample(Lease& lease, std::size_t jobs, TimePoint now);
  Bytes builders_memory(const Lease& lease);

  Brake& brake_;
  std::vector<Pause> pauses_kept_;
  ProcessTree processes_;
  std::map<std::int64_t, Bytes> daemons_memory_;  ///< By lease, at its first sample.
};

/// Counts a level of use that a filesystem reached while the job ran, if nothing better is known of its writes.
void note_use(const Lease& lease, JobDisk& disk, Space used);

}  // namespace headroom
