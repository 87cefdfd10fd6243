// What `builds = true` adds to a build that pushes anyway, on today's Docker.
//
//   cached_push_benchmark classic|containerd|container [ROUNDS]

#include <fmt/core.h>

#include "base/error.h"
#include "benchmarks/command_line.h"
#include "benchmarks/timing.h"
#include "tests/support/build_host.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using Words = std::vector<std::string>;

/// The step computes nothing, so nearly all of a build is the work that a cache adds to.
constexpr const char* kInstall =
    "ARG ROUND\nRUN --mount=source=files,target=/in cp -r /in /files && echo $ROUND >/files/n\n";

/// Each way builds in each round, and they take turns at going first.
void compare(const BuildHost& host, const Path& context, const char* shape, const std::string& steps, int rounds) {
  const std::array<Words, 3> ways{Words{}, host.headroom.invocation({"run", "--no-cache-flags", "--"}).arguments,
                                  host.headroom.invocation({"run", "--"}).arguments};
  std::array<std::vector<double>, ways.size()> seconds;
  for (int round = 0; round <= rounds; ++round) {
    for (std::size_t turn = 0; turn < ways.size(); ++turn) {
      const std::size_t way = (turn + round) % ways.size();
      Words flags = host.push_as("app:1");
      flags.push_back(fmt::format("--build-arg=ROUND={} {} {}", shape, round, way));
      Invocation build{.arguments = ways[way], .timeout = std::chrono::minutes{10}};
      build.arguments.emplace_back("docker");
      std::ranges::copy(host.build_arguments(context, steps, flags), std::back_inserter(build.arguments));
      const double took = seconds_of(host.docker.aimed_here(build));
      if (round > 0) seconds[way].push_back(took);  // The first fills the builder with the context.
    }
  }
  // The machine's other work changes less within a round than between rounds.
  const auto ratio_to = [&](std::size_t peer) {
    std::vector<double> ratios;
    std::ranges::transform(seconds[2], seconds[peer], std::back_inserter(ratios), std::divides{});
    return median(ratios);
  };
  fmt::print(
      "{}, {}: docker alone {:.2f} s, run without the cache {:.2f} s, with it {:.2f} s: {:.2f} and {:.2f} times\n",
      name_of(host.builder), shape, median(seconds[0]), median(seconds[1]), median(seconds[2]), ratio_to(0),
      ratio_to(1));
}

void run(const Words& words) {
  const std::map<std::string, Builder> builders = builders_by_word();
  if (words.empty() || !builders.contains(words[0]))
    throw Error{ErrorKind::usage, "say classic, containerd or container"};
  const int rounds = words.size() > 1 ? std::stoi(words[1]) : 9;
  BuildHost host{builders.at(words[0]), {gib(100)}};
  host.headroom.configure(
      fmt::format("[cache]\nbuilds = true\n[http]\nlisten = '{}'\n{}", free_address(), host.docker.source()));
  host.agent.emplace(host.headroom);
  const Scratch context;
  output_of({{"cp", "-r", "/usr/lib/gcc", context / "files"}});
  compare(host, context.path(), "one stage", kInstall, rounds);
  if (host.headroom.json({"cache", "stats"})["tags"].integer() == 0)
    throw Error{ErrorKind::failed, "no cache was kept"};
  compare(host, context.path(), "a stage that is thrown away",
          fmt::format("{}FROM {}\nCOPY --from=0 /files/n /\n", kInstall, host.base), (rounds + 2) / 3);
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) { return headroom::test::run_in_lab(argc, argv, headroom::test::run); }
