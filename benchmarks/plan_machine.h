#pragma once

#include <sys/statvfs.h>

#include <array>
#include <thread>

#include "tests/support/lab.h"
#include "tests/support/planning.h"

namespace headroom::test {

using Words = std::vector<std::string>;

constexpr std::array<const char*, 3> kEngines{"classic", "containerd", "builder"};

/// Today's Docker, empty and alone on an ext4 disk.
class PlanMachine {
 public:
  explicit PlanMachine(std::size_t engine, Bytes size = gib(4))
      : engine_{kEngines.at(engine % kEngines.size())},
        disk_{"ext4", size},
        docker_{engine_ == "classic" ? DockerStore::current_classic : DockerStore::current_containerd, disk_.path()},
        project_{docker_.source()} {
    if (engine_ == "builder") docker_.add_builder("bench");
  }

  const std::string& engine() const { return engine_; }
  const LabDocker& docker() const { return docker_; }
  const Project& project() const { return project_; }

  Words with_builder(Words words) const {
    if (engine_ == "builder") words.emplace_back("--builder=bench");
    return words;
  }

  /// The most that the disk had gained while these Docker commands ran.
  double peak_during(const std::vector<Words>& commands) const {
    const double before = settled_use();
    double most = before;
    {
      const std::jthread sampler{[&](const std::stop_token& stop) {
        while (sleep_for(std::chrono::milliseconds{10}, stop)) most = std::max(most, use());
      }};
      for (const Words& command : commands) {
        Invocation invocation = docker_.invocation(command);
        invocation.timeout = std::chrono::minutes{20};
        output_of(invocation);
      }
    }
    return std::max(most, use()) - before;
  }

  double build_and_push(Words flags, const std::string& tag) const {
    flags.insert(flags.end(), {"--tag", tag, "--network=host"});
    flags.insert(flags.begin(), {"buildx", "build", "--push"});
    return peak_during({with_builder(flags)});
  }

 private:
  double use() const {
    struct statvfs status {};
    ::statvfs(disk_.path().c_str(), &status);
    return static_cast<double>((status.f_blocks - status.f_bfree) * status.f_frsize);
  }
  double settled_use() const {
    disk_.used();
    return use();
  }

  std::string engine_;
  LoopFilesystem disk_;
  LabDocker docker_;
  Project project_;
};

}  // namespace headroom::test
