// Times `status` beside `du -sx` on a host with 100 images and 500,000 files, and counts the folders of committed
// layers that a later `status` opens.
//
//   scan_benchmark [classic|containerd [ext4|xfs]]

#include <fmt/core.h>
#include <sys/inotify.h>

#include <array>

#include "benchmarks/timing.h"
#include "tests/support/docker_host.h"

namespace headroom::test {
namespace {

constexpr int kImages = 100;
constexpr int kBases = 10;
constexpr int kBaseFiles = 10'000;
constexpr int kOwnFiles = 4'000;
constexpr int kColdRuns = 3;
constexpr int kWarmRuns = 9;

/// As in a distribution's root: about twelve files to a folder, most of them small.
TestLayer many_files(const std::string& name, int count) {
  std::vector<File> files;
  for (int i = 0; i < count; ++i) {
    std::string content = fmt::format("{} {}", name, i);
    content.resize(i % 4 == 0 ? 4096 : 200, '.');
    files.push_back({fmt::format("{}/package-{}/part-{}/file-{}.txt", name, i / 144, i / 12, i), std::move(content)});
  }
  return make_layer(files);
}

/// How many of the layers' folders `action` opens, and how many there are.
std::pair<int, int> count_opened(const DockerHost& host, const std::function<void()>& action) {
  const Fd events{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  int watched = 0;
  for (const Path& parent : {host.docker.root() / "overlay2",
                             host.docker.containerd_root() / "io.containerd.snapshotter.v1.overlayfs/snapshots"}) {
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator{parent, absent}) {
      if (entry.path().filename() == "l") continue;
      if (::inotify_add_watch(events.get(), entry.path().c_str(), IN_OPEN | IN_ONESHOT | IN_ONLYDIR) >= 0) ++watched;
    }
  }
  action();
  int opened = 0;
  alignas(inotify_event) std::array<char, 65536> buffer;
  for (ssize_t got = 0; (got = ::read(events.get(), buffer.data(), buffer.size())) > 0;) {
    for (ssize_t at = 0; at < got;) {
      const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + at);
      opened += (event->mask & IN_OPEN) != 0 ? 1 : 0;
      at += static_cast<ssize_t>(sizeof *event + event->len);
    }
  }
  return {opened, watched};
}

void run(DockerStore store, const std::string& filesystem) {
  const DockerHost host{{store, filesystem, gib(6), filesystem == "ext4" ? std::optional{800'000UL} : std::nullopt}};
  std::vector<TestLayer> bases;
  bases.reserve(kBases);
  for (int i = 0; i < kBases; ++i) bases.push_back(many_files(fmt::format("base-{}", i), kBaseFiles));
  for (int i = 0; i < kImages; ++i) {
    const std::string name = fmt::format("image-{}", i);
    host.pull(name, {bases[i % kBases], many_files(name, kOwnFiles)});
  }

  const Invocation status = host.headroom.invocation({"status"});
  const Invocation du{.arguments = {"du", "-sx", host.docker.root(), host.docker.containerd_root()},
                      .timeout = std::chrono::minutes{10}};
  const auto compare = [&](const char* title, int runs, const std::function<void()>& prepare) {
    std::vector<double> ours;
    std::vector<double> theirs;
    for (int i = 0; i < runs; ++i) {
      prepare();
      theirs.push_back(seconds_of(du));
      prepare();
      ours.push_back(seconds_of(status));
    }
    fmt::print("{}: status {:.3f} s, du {:.3f} s, du / status {:.2f}\n", title, median(ours), median(theirs),
               median(theirs) / median(ours));
  };

  fmt::print("{} store on {}, {} inodes in use\n", name_of(store), filesystem, host.disk.used().inodes);
  const auto [at_first, layers] = count_opened(host, [&] { output_of(status); });
  const int later = count_opened(host, [&] { output_of(status); }).first;
  fmt::print("of {} layer folders, the first status opened {} and a later one {}\n", layers, at_first, later);
  compare("later, warm", kWarmRuns, [] {});
  compare("first scan, cold", kColdRuns, [&] {
    std::filesystem::remove_all(host.headroom.state());
    drop_caches();
  });
  fmt::print("load average {}", read_file("/proc/loadavg").value_or("unknown\n"));
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  using namespace headroom::test;
  enter_lab(argv);
  const bool containerd = argc > 1 && std::string_view{argv[1]} == "containerd";
  run(containerd ? DockerStore::containerd : DockerStore::classic, argc > 2 ? argv[2] : "ext4");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
