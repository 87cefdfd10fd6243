// Pulls and runs an image of real files that fits neither of two disks: on their pool, and on one ext4 that is large
// enough.
//
//   expand_benchmark "$(benchmarks/cache-layers)" classic|containerd [SCALE [ROUNDS]]
//
// The scale is 1 to 3. For each step of it, the image has two layers of about 500 MB, and the disks have 600 and 800
// MiB.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "benchmarks/timing.h"
#include "os/filesystem.h"
#include "tests/support/docker_host.h"

namespace headroom::test {
namespace {

constexpr Bytes kFirstDisk = mib(600);
constexpr Bytes kSecondDisk = mib(800);

/// Builds of a conda environment, over this machine's C library.
std::string publish(const Path& layers, unsigned scale, const LabRegistry& registry) {
  std::vector<File> libraries{{"lib64/ld-linux-x86-64.so.2", "", 0755}};
  for (const char* name : {"c.so.6", "dl.so.2", "m.so.6", "pthread.so.0", "rt.so.1", "util.so.1"})
    libraries.push_back({fmt::format("lib/x86_64-linux-gnu/lib{}", name)});
  for (File& library : libraries) library.content = read_file("/" + library.path).value();
  std::vector<TestLayer> stack{make_layer(libraries)};
  for (unsigned i = 0; i < 2 * scale; ++i) {
    const std::string build = i % 2 == 0 ? "1" : "3";
    const std::string blob = fmt::format("{}.{}.gz", build, std::array{"go", "pigz", "pgzip"}.at(i / 2));
    const std::string tar = read_file(layers / (build + ".tar"), gib(1)).value();
    stack.push_back({make_blob(media_type::kOciGzip, read_file(layers / blob, gib(1)).value()), Digest::of(tar),
                     Bytes{tar.size()}});
  }
  return push(make_image(stack), registry.host() + "/science:1");
}

struct Times {
  std::vector<double> until_run;
  std::vector<double> until_synced;

  void measure(const LabDocker& docker, const std::string& image) {
    ::sync();
    const Stopwatch clock;
    docker.run({"pull", image});
    docker.run({"run", "--rm", "--network=none", image, "/opt/env/bin/python", "-c", "import pandas, sklearn"});
    until_run.push_back(to_seconds(clock.elapsed()));
    ::sync();
    until_synced.push_back(to_seconds(clock.elapsed()));
  }
};

void report_figures(const Headroom& headroom) {
  for (const Json& filesystem : headroom.json({"status"})["filesystems"].elements()) {
    if (filesystem["type"].string() != "btrfs") continue;
    const double used = filesystem["used"].number();
    fmt::print("  used {:.0f} MB, of which {:.1f}% unaccounted\n", used / 1e6,
               100 * filesystem["unaccounted"].number() / used);
  }
  const Json pruned = headroom.json({"prune", "--free", "100%"}, 3);
  fmt::print("  a prune planned {:.1f} MB and freed {:.1f} MB\n", pruned["planned_bytes"].number() / 1e6,
             pruned["freed_bytes"].number() / 1e6);
}

void run_on_pool(DockerStore store, unsigned scale, const std::string& image, Times& times) {
  const LoopFilesystem first{"ext4", kFirstDisk * scale};
  const LoopFilesystem second{"ext4", kSecondDisk * scale};
  const LabDocker docker{store, first / "data"};
  const Headroom headroom{"min_age = 0\n" + docker.source()};
  docker.stop();
  headroom.json({"expand", "--root", docker.root(), "--root", docker.containerd_root(), "--disk", first.path(),
                 "--disk", second.path()});
  docker.start();
  times.measure(docker, image);
  report_figures(headroom);
  docker.stop();
  headroom.json({"expand", "--undo"});
}

void run_on_ext4(DockerStore store, unsigned scale, const std::string& image, Times& times) {
  const LoopFilesystem disk{"ext4", gib(3) * scale};
  times.measure(LabDocker{store, disk / "data"}, image);
}

void expect_too_large(DockerStore store, unsigned scale, const std::string& image) {
  const LoopFilesystem disk{"ext4", kSecondDisk * scale};
  const ProcessResult pull = LabDocker{store, disk / "data"}.try_run({"pull", image});
  if (pull.err.find("no space left on device") == std::string::npos)
    throw Error{ErrorKind::failed, "the image should not fit the larger disk, but its pull said: " + pull.err};
}

void compare(const char* moment, const std::vector<double>& pool, const std::vector<double>& ext4) {
  fmt::print("Until {}: {:.1f} s on the pool and {:.1f} s on ext4, or {:.2f} times as long.\n", moment, median(pool),
             median(ext4), median(pool) / median(ext4));
}

void run(const Path& layers, DockerStore store, unsigned scale, int rounds) {
  const LabRegistry registry;
  const std::string image = publish(layers, scale, registry);
  expect_too_large(store, scale, image);
  Times pool;
  Times ext4;
  for (int round = 0; round < rounds; ++round) {
    if (round % 2 == 0) run_on_ext4(store, scale, image, ext4);
    run_on_pool(store, scale, image, pool);
    if (round % 2 == 1) run_on_ext4(store, scale, image, ext4);
    fmt::print("{}: pool {:.1f} s, ext4 {:.1f} s\n", name_of(store), pool.until_run.back(), ext4.until_run.back());
  }
  compare("it has run", pool.until_run, ext4.until_run);
  compare("all is on the disk", pool.until_synced, ext4.until_synced);
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  using namespace headroom::test;
  if (argc < 3) throw std::invalid_argument{"usage: expand_benchmark LAYERS classic|containerd [SCALE [ROUNDS]]"};
  enter_lab(argv);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const bool classic = std::string_view{argv[2]} == "classic";
  run(argv[1], classic ? DockerStore::current_classic : DockerStore::current_containerd,
      argc > 3 ? std::clamp(std::stoi(argv[3]), 1, 3) : 3, argc > 4 ? std::stoi(argv[4]) : 3);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
