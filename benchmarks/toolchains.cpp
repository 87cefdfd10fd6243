// Frees a toolchain of 300,000 files with `prune --preset github-hosted` and with `rm -rf`, in turn, from cold caches.
//
//   toolchains_benchmark [ROUNDS]

#include <fmt/core.h>

#include "base/error.h"
#include "benchmarks/timing.h"
#include "tests/support/hosted_runner.h"

namespace headroom::test {
namespace {

constexpr int kFiles = 300'000;
constexpr const char* kToolchain = "/usr/local/lib/android";

/// Folders of 20 files, four levels deep. Most files are small, as in an SDK.
void install(const Path& top) {
  const std::string content = noise(kib(64), 1);
  for (int i = 0; i < kFiles; ++i) {
    put(top / fmt::format("sdk/{}/{}/{}/{}", i / 20'000, i / 500 % 40, i / 20 % 25, i),
        std::string_view{content}.substr(0, i % 20 == 0 ? content.size() : 2000));
  }
  // As a part of the runner's image, it is older than the job.
  last_write_time(top, std::filesystem::file_time_type::clock::now() - std::chrono::hours{72});
}

void run(int rounds) {
  const LoopFilesystem disk{"ext4", gib(4), 400'000};
  const HostedRunner runner{HostedRunner::Layout::large};
  output_of({{"mount", "--bind", disk.path(), runner.outside(Path{kToolchain}.parent_path())}});
  runner.reboot();

  // Only the toolchain's disk is short of inodes.
  const std::vector<std::pair<std::string, std::string>> ways{
      {"rm -rf", fmt::format("sudo rm -rf {}", kToolchain)},
      {"headroom", "sudo headroom prune --preset github-hosted --free-inodes 50%"}};
  std::map<std::string, std::vector<double>> seconds;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < ways.size(); ++turn) {
      const auto& [name, script] = ways[(turn + round) % ways.size()];
      install(disk / "android");
      runner.run({"rm", "-rf", "/var/lib/headroom"});
      drop_caches();
      seconds[name].push_back(seconds_of(runner.step(script)));
      if (exists(disk / "android") || disk.used().inodes > 100) throw Error{ErrorKind::failed, name + " left files"};
      fmt::print("{}: {:.2f} s\n", name, seconds[name].back());
    }
  }
  fmt::print("At the median, headroom takes {:.2f} s and rm -rf {:.2f} s: {:.2f} times as long.\n",
             median(seconds["headroom"]), median(seconds["rm -rf"]),
             median(seconds["headroom"]) / median(seconds["rm -rf"]));
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  headroom::test::enter_lab(argv);
  headroom::test::run(argc > 1 ? std::stoi(argv[1]) : 3);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
