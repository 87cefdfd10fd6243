// Builds on today's Docker at its defaults, on a disk that is far too small for them.
//
//   builds_benchmark overlapping classic|containerd|container [agent|large|collector|cron]...
//   builds_benchmark first-time classic|containerd|container

#include <fmt/core.h>

#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "benchmarks/command_line.h"
#include "tests/support/build_host.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPruneInterval = 10s;
/// Layers of real images compress to about this.
constexpr double kNoise = 1.0 / 3;
constexpr int kRounds = 5;

std::string describe(const Outcomes& outcomes) {
  return fmt::format("{} succeeded, {} cancelled, {} hit ENOSPC, {} failed otherwise", outcomes.succeeded,
                     outcomes.cancelled, outcomes.out_of_space, outcomes.failed_otherwise);
}

std::string describe_pauses(const std::string& log) {
  int count = 0;
  double seconds = 0;
  constexpr std::string_view kMark = " goes on after ";
  for (std::size_t at = log.find(kMark); at != std::string::npos; at = log.find(kMark, at + 1), ++count)
    seconds += std::stod(log.substr(at + kMark.size(), 10));
  return fmt::format("{} of {:.0f} s in all", counted(count, "pause"), seconds);
}

/// `care` says who looks after the disk. On the `large` one, nobody needs to.
void run_overlapping(Builder builder, const std::string& care) {
  BuildHost host{builder, {care == "large" ? gib(100) : BuildHost::kSmallDisk}};
  std::jthread cron;
  if (care == "agent") host.agent.emplace(host.headroom);
  if (care == "cron") {
    cron = std::jthread{[&](const std::stop_token& stop) {
      while (sleep_for(kPruneInterval, stop)) host.docker.try_run({"system", "prune", "-af"});
    }};
  }
  const int count = std::stoi(environment("HEADROOM_BUILDS").value_or("200"));
  const Stopwatch clock;
  const Outcomes outcomes = OverlappingBuilds{count, mb(35), mb(55), 20, kNoise, 1}.run(host);
  fmt::print("{}, {}: {}; {:.0f} s", name_of(builder), care, describe(outcomes), to_seconds(clock.elapsed()));
  fmt::print("{}\n", host.agent ? "; " + describe_pauses(host.agent->log()) : "");
  if (host.agent && outcomes.failed() > 0) fmt::print(stderr, "{}{}", outcomes.errors, host.agent->log());
}

void run_first_time(Builder builder) {
  for (int round = 1; round <= kRounds; ++round) {
    BuildHost host{builder};
    host.agent.emplace(host.headroom);
    const Stopwatch clock;
    const Outcomes outcomes = run_first_time_jobs(host);
    fmt::print("{}, round {}: {}; {:.0f} s; {}\n", name_of(builder), round, describe(outcomes),
               to_seconds(clock.elapsed()), describe_pauses(host.agent->log()));
    if (outcomes.failed() > 0) fmt::print(stderr, "{}{}", outcomes.errors, host.agent->log());
  }
}

void run(std::vector<std::string> words) {
  const std::map<std::string, Builder> builders = builders_by_word();
  if (words.size() < 2 || !builders.contains(words[1]))
    throw Error{ErrorKind::usage, "say overlapping or first-time, and then classic, containerd or container"};
  const Builder builder = builders.at(words[1]);
  if (words[0] == "first-time") return run_first_time(builder);
  if (words.size() == 2) words.insert(words.end(), {"agent", "large", "collector", "cron"});
  for (const std::string& care : std::span{words}.subspan(2)) run_overlapping(builder, care);
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) { return headroom::test::run_in_lab(argc, argv, headroom::test::run); }
