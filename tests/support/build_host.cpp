#include "tests/support/build_host.h"

#include <fmt/core.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <random>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"

namespace headroom::test {

using namespace std::chrono_literals;

std::string name_of(Builder builder) {
  return std::array{"current_classic", "current_containerd", "CurrentDockerWithBuildkitd"}.at(
      static_cast<int>(builder));
}

BuildHost::BuildHost(Builder kind, Disk made)
    : DockerHost{{.store = kind == Builder::classic ? DockerStore::current_classic : DockerStore::current_containerd,
                  .filesystem = made.in_memory ? "ext4-in-memory" : "ext4",
                  .size = made.size,
                  .config = "ballast = '32MiB'\n" + std::string{kRunnerGroup},
                  .private_mount = made.private_mount}},
      builder{kind},
      base{pull("base", {busybox_layer()})} {
  if (builder == Builder::container) docker.add_builder("ci");
}

std::vector<std::string> BuildHost::build_arguments(const Path& context, const std::string& steps,
                                                    const std::vector<std::string>& flags) const {
  put(context / "Dockerfile", fmt::format("FROM {}\n{}", base, steps));
  std::vector<std::string> words{"buildx", "build", "--network=none", "--progress=plain"};
  if (builder == Builder::container) words.emplace_back("--builder=ci");
  words.insert(words.end(), flags.begin(), flags.end());
  words.push_back(context);
  return words;
}

std::string BuildHost::build_script(const Path& context, const std::string& steps,
                                    const std::vector<std::string>& flags) const {
  std::vector<std::string> words = build_arguments(context, steps, flags);
  std::ranges::transform(words, words.begin(), shell_word);
  const Path client = docker.folder() / "client";
  output_of({{"chmod", "-R", "a+rX", client, context}});
  // Each user has their own list of builders.
  const std::string list =
      builder == Builder::container ? fmt::format("cp -r {}/buildx $DOCKER_CONFIG/\n", client.native()) : "";
  return fmt::format("{}docker {}\n", list, join(words, " "));
}

std::vector<std::string> BuildHost::push_as(const std::string& name) const {
  return {"--push", fmt::format("--tag={}/{}", registry.host(), name)};
}

void BuildHost::leave_available(Bytes available) const {
  std::filesystem::remove(disk / "filler");
  const Bytes now = disk.available().bytes;
  if (now <= available) throw Error{ErrorKind::failed, fmt::format("only {} is available", to_string(now))};
  output_of({{"fallocate", "-l", std::to_string((now - available).count), disk / "filler"}});
}

std::uint64_t BuildHost::copies() const {
  return builder == Builder::classic ? 1 : builder == Builder::container ? 2 : 3;
}

std::string noise_step(Bytes size, const std::string& then) {
  static std::atomic<int> steps{0};
  return fmt::format("RUN head -c {} /dev/urandom >/noise-{} && {}\n", size.count, ++steps, then);
}

std::string write_zeros(Bytes size, const std::string& file) {
  return fmt::format("dd if=/dev/zero of={} bs=1000000 count={}", file, size.count / 1'000'000);
}

void Outcomes::add(const ProcessResult& result) {
  if (result.exit_code == 0) return void(++succeeded);
  // busybox's head does not name the cause of a failed write.
  const std::string said = to_lower(result.out + result.err);
  ++(said.find("no space left") != std::string::npos || said.find("head: ") != std::string::npos ? out_of_space
                                                                                                 : failed_otherwise);
  errors += result.out + result.err;
}

Outcomes OverlappingBuilds::run(const BuildHost& host) const {
  Outcomes outcomes;
  std::mutex mutex;
  std::atomic<int> next{0};
  parallel_for(3, 3, [&](std::size_t /*loop*/) {
    for (int number = next++; number < count; number = next++) {
      std::mt19937 dice(number);
      const auto step = [&] {
        const Bytes size{std::uniform_int_distribution{least_step.count, largest_step.count}(dice)};
        const std::string zeros = write_zeros(size.scaled(1 - noise), fmt::format("/zeros-{}", dice()));
        return noise_step(size.scaled(noise), fmt::format("{} && sleep {}", zeros, 1 + dice() % longest_sleep));
      };
      const Scratch context;
      const std::string first = step();
      Process build{host.docker.invocation(
          host.build_arguments(context.path(), first + step(), host.push_as(fmt::format("app:{}", number))))};
      const bool cancels = cancel_one_in > 0 && number % cancel_one_in == cancel_one_in / 2;
      if (cancels) {
        eventually([&] { return build.err().find(" RUN ") != std::string::npos || !build.running(); });
        sleep_for(1ms * (dice() % 2000));
        ::kill(-build.pid(), SIGINT);
      }
      const ProcessResult result = build.wait();
      const std::lock_guard lock{mutex};
      if (cancels && result.err.find("context canceled") != std::string::npos) {
        ++outcomes.cancelled;
      } else {
        outcomes.add(result);
      }
    }
  });
  return outcomes;
}

Outcomes run_first_time_jobs(const BuildHost& host) {
  constexpr std::size_t kJobs = 6;
  const Bytes step{host.disk.available().bytes.scaled(0.3).count / host.copies()};
  std::deque<GithubRunner> runners;
  std::vector<Invocation> jobs;
  for (std::size_t i = 0; i < kJobs; ++i) {
    const std::string name = fmt::format("new-{}", i);
    const GithubRunner& runner = runners.emplace_back(host, name);
    jobs.push_back(runner.job(
        name, host.build_script(runner.folder() / "context", noise_step(step, "sleep 1"), host.push_as(name))));
  }
  std::vector<ProcessResult> results(kJobs);
  parallel_for(kJobs, kJobs, [&](std::size_t i) { results[i] = run_process(jobs[i]); });
  Outcomes outcomes;
  for (const ProcessResult& result : results) outcomes.add(result);
  return outcomes;
}

}  // namespace headroom::test
