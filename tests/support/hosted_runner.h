#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/support/private_root.h"

namespace headroom::test {

constexpr Bytes megabytes(std::uint64_t count) { return {count * 1'000'000}; }

/// A private root that is shaped like one of GitHub's hosted runners, at a hundredth of its size.
class HostedRunner : public PrivateRoot {
 public:
  enum class Layout {
    two_disks,  ///< 420 MB free, and 660 MB on /mnt.
    small,      ///< 160 MB free.
    large,      ///< 880 MB free.
  };

  /// The stand-ins for toolchains, which take 310 MB together.
  struct StandIn {
    Path folder;
    Bytes size;
    std::size_t files;
  };
  static const std::vector<StandIn>& stand_ins();

  explicit HostedRunner(Layout layout, DockerStore store = DockerStore::current_containerd);

  /// The folders of the stand-ins that are gone.
  std::vector<std::string> missing() const;
  Bytes available(const Path& folder = "/") const;

  /// A shell script as a step of a job runs it: as the user `runner`, with the runner's variables.
  Invocation step(const std::string& script, const std::string& environment = "github-hosted") const;
};

}  // namespace headroom::test
