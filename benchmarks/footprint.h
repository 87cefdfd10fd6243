#pragma once

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "tests/support/docker_host.h"

namespace headroom::test {

/// What a process takes now, as /proc has it.
struct Footprint {
  double cpu_seconds = 0;  ///< With the threads that have ended.
  Bytes memory;
  Bytes most_memory;
  std::ptrdiff_t descriptors = 0;

  explicit Footprint(pid_t pid) {
    const Path folder = fmt::format("/proc/{}", pid);
    const std::string status = read_file(folder / "status").value();
    const auto size = [&](std::string_view key) {
      return kib(std::stoull(status.substr(status.find(key) + key.size())));
    };
    memory = size("VmRSS:");
    most_memory = size("VmHWM:");
    descriptors = std::distance(std::filesystem::directory_iterator{folder / "fd"}, {});
    clockid_t clock = 0;
    timespec time{};
    if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &time) != 0)
      throw errno_error("time", folder.native());
    cpu_seconds = to_seconds(std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec});
  }
};

/// Gives the engine so many tiny images on ten bases, from one archive, which is much quicker than pulling them.
inline void load_images(const DockerHost& host, int count) {
  std::vector<File> archive;
  std::vector<Json> manifest;
  const auto layer = [&](const std::string& name) {
    archive.push_back({name + ".tar", make_tar({{name + "/name", name}})});
    return Digest::of(archive.back().content).string();
  };
  std::vector<std::string> bases;
  for (int i = 0; i < count; ++i) {
    const std::string name = fmt::format("image-{}", i);
    const std::string base = fmt::format("base-{}", i % 10);
    if (i < 10) bases.push_back(layer(base));
    const Json layers = Json::object({{"type", "layers"}, {"diff_ids", std::vector{bases[i % 10], layer(name)}}});
    archive.push_back(
        {name + ".json",
         Json::object({{"os", "linux"}, {"architecture", Platform::native().architecture}, {"rootfs", layers}})
             .dump()});
    manifest.push_back(Json::object({{"Config", name + ".json"},
                                     {"RepoTags", std::vector{name + ":1"}},
                                     {"Layers", std::vector{base + ".tar", name + ".tar"}}}));
  }
  archive.push_back({"manifest.json", Json::array(manifest).dump()});
  const Scratch scratch;
  Invocation load =
      host.docker.invocation({"load", "--quiet", "--input", put(scratch / "images.tar", make_tar(archive))});
  load.timeout = std::chrono::minutes{30};
  output_of(load);
}

}  // namespace headroom::test
