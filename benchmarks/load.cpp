// The agent on a host of the usual size and on one of ten times that: 1,000 images with 5 million files, a builder
// with 100,000 cache records, and 32 registry clients.
//
//   load_benchmark MAKE_BUILDER      (the program built from make_builder.go)

#include <fcntl.h>

#include "base/parallel.h"
#include "benchmarks/footprint.h"
#include "benchmarks/timing.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using Times = std::vector<std::pair<std::string, double>>;

constexpr int kFilesPerImage = 5000;

/// Writes straight into the images' layers before headroom has seen them, as the engine would take far longer.
void add_files(const DockerHost& host) {
  const std::string content(200, '.');
  for (const Path& layer : std::filesystem::directory_iterator{host.docker.root() / "overlay2"}) {
    if (!exists(layer / "lower")) continue;
    for (int i = 0; i < kFilesPerImage; ++i) {
      const Path folder = layer / fmt::format("diff/package-{}/part-{}", i / 144, i / 12);
      if (i % 12 == 0) create_directories(folder);
      const Fd file{::open((folder / fmt::format("file-{}.txt", i)).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644)};
      write_all(file, folder.native(), i % 12 == 0 ? content : "");
    }
  }
}

/// Each client pushes an image of its own, and pulls its layer five times.
double time_clients(const std::string& address, std::size_t clients) {
  std::vector<TestLayer> layers;
  for (std::size_t i = 0; i < clients; ++i) layers.push_back(noise_layer(mib(32), i));
  const Stopwatch clock;
  parallel_for(clients, clients, [&](std::size_t i) {
    push(make_image({layers[i]}), fmt::format("{}/client-{}:1", address, i));
    for (int pull = 0; pull < 5; ++pull) {
      const std::string path = fmt::format("/v2/client-{}/blobs/{}", i, layers[i].blob.descriptor.digest.string());
      if (fetch(address, path).body != *layers[i].blob.content)
        throw Error{ErrorKind::failed, "a pull came back wrong"};
    }
  });
  return to_seconds(clock.elapsed());
}

Times run(const Path& make_builder, int scale, std::size_t clients) {
  DockerHost host{{.size = gib(12), .inodes = 6'500'000}};
  load_images(host, 100 * scale);
  add_files(host);
  output_of({.arguments = {make_builder, host.disk / "builder", std::to_string(10'000 * scale)}, .timeout = 30min});
  // No daemon has those records, so a stand-in says that none is in use.
  const Scratch programs;
  permissions(put(programs / "buildctl", "#!/bin/sh\necho '[]'\n"), std::filesystem::perms::owner_all);
  const std::string address = free_address();
  host.headroom.configure(fmt::format(
      "min_age = 0\nprune_unpushed = ['*']\n{}[[source]]\nkind = 'builder'\nroot = '{}'\n[watermarks]\ninodes_low = 0\n"
      "[agent]\ndedupe = false\n[http]\nlisten = '{}'\nanonymous_push = true\n",
      host.docker.source(), (host.disk / "builder").native(), address));
  const Space used = host.disk.used();
  drop_caches();

  Invocation starting = host.headroom.invocation({"agent"});
  starting.environment["PATH"] = programs.path().native() + ":" + environment("PATH").value_or("");
  const Stopwatch clock;
  Process agent{starting};
  if (!eventually([&] { return agent.err().find("listening") != std::string::npos && fetch(address, "/healthz").ok(); },
                  30min)) {
    throw Error{ErrorKind::failed, agent.err()};
  }
  Times times{{"first scan, cold", to_seconds(clock.elapsed())}};
  const auto time = [&](const std::string& name, const std::vector<std::string>& arguments) {
    const Invocation invocation = host.headroom.invocation(arguments);
    // The first finds cold files, and another waits for the scan with which the agent follows up its start.
    std::vector<double> runs(7);
    for (double& run : runs) run = seconds_of(invocation);
    fmt::print("{}: {:.2f} s\n", name, fmt::join(runs, ", "));
    times.emplace_back(name, median(runs));
  };
  time("status", {"status"});
  time("du", {"du"});
  time("planning a prune of a third",
       {"prune", "--dry-run", "--free", std::to_string((host.disk.available().bytes + mib(100) * scale).count)});
  times.emplace_back("registry clients", time_clients(address, clients));
  fmt::print("{} items, {} inodes, {} clients: the agent had at most {}\n{}",
             host.headroom.json({"du", "--all"})["items"].elements().size(), used.inodes, clients,
             to_string(Footprint{agent.pid()}.most_memory), agent.err());
  return times;
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  using namespace headroom::test;
  if (argc != 2) throw std::runtime_error{"name the program built from make_builder.go"};
  enter_lab(argv);
  const Times usual = run(argv[1], 1, 3);
  std::fflush(stdout);
  const Times tenfold = run(argv[1], 10, 32);
  for (std::size_t i = 0; i < usual.size(); ++i) {
    fmt::print("{}: {:.2f} s and {:.2f} s, {:.1f}-fold\n", usual[i].first, usual[i].second, tenfold[i].second,
               tenfold[i].second / usual[i].second);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
