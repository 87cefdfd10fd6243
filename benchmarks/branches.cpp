// Builds many branches of a Python project twice over on a small disk, and counts the builds that install its
// dependencies again. What keeps them warm is the builder's own collector, headroom, or a plain registry on that disk.
//
//   benchmarks/plan-packages FOLDER && branches_benchmark FOLDER collector|headroom|registry [BRANCHES]

#include <fmt/core.h>

#include <numeric>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "benchmarks/command_line.h"
#include "benchmarks/timing.h"
#include "tests/support/build_host.h"
#include "tests/support/ci_variables.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using Words = std::vector<std::string>;

constexpr Bytes kDisk = mb(2000);
constexpr Bytes kRoomForABuild = mb(600);
/// So many of the branches' caches take about half of the disk in a plain registry.
constexpr std::size_t kPlainTags = 10;
/// Each build is of a new commit, so this runs each time, and a warm build has to restore the dependencies for it.
constexpr std::string_view kLastStep = "RUN /opt/env/bin/python -c 'import ssl'\n";
/// A branch lacks those of these packages whose bits are set in its number.
constexpr std::array kOptional{"/click-", "/hpack-", "/hyperframe-", "/h2-", "/idna-", "/pysocks-"};
constexpr std::string_view kStep = "micromamba create";
/// The step prints this, and a build that takes it from a cache does not.
constexpr std::string_view kInstalled = "Transaction finished";

class Branches {
 public:
  Branches(const Path& packages, std::string keeper)
      : keeper_{std::move(keeper)},
        project_{packages / "projects/conda-python/2"},
        server_{{{busybox_path(), "httpd", "-f", "-p", "127.0.0.1:8080", "-h", packages / "www"}}} {
    const std::string base = host_.registry.host() + "/debian:1";
    host_.docker.run({"import", packages / "debian.tar", base});
    host_.docker.run({"push", base});
    host_.docker.run({"rmi", base});
    host_.docker.add_builder("ci");
    std::filesystem::copy(project_, context_.path(), std::filesystem::copy_options::recursive);
    put(context_ / "Dockerfile", read_file(project_ / "Dockerfile").value() + std::string{kLastStep});
    if (keeper_ == "registry") plain_.emplace(host_.disk / "registry");
    if (keeper_ != "headroom") return;
    host_.headroom.configure(fmt::format("ballast = '32MiB'\n[cache]\nbuilds = true\n[http]\nlisten = '{}'\n{}",
                                         free_address(), host_.docker.source()));
    agent_.emplace(host_.headroom);
  }

  void build_all(int round, int count) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, std::mt19937(round));
    Outcomes outcomes;
    int warm = 0;
    Duration took{};
    for (const int branch : order) {
      put(context_ / "src/version", fmt::format("{} {}", round, branch));
      const Invocation build = host_.docker.aimed_here(build_of(branch));
      const Stopwatch clock;
      const ProcessResult result = run_process(build);
      took += clock.elapsed();
      if (plain_) clean_up_beside_registry(branch);
      if (!agent_ && !plain_) let_collector_run();
      outcomes.add(result);
      if (result.exit_code == 0 && result.err.find(kInstalled) == std::string::npos) ++warm;
    }
    fmt::print("{}, round {}: {} warm, {} installed, {} failed, in {:.0f} s; {} used, {} in the builder\n", keeper_,
               round, warm, outcomes.succeeded - warm, outcomes.failed(), to_seconds(took),
               to_string(host_.disk.used().bytes), kept_in_builder());
    if (outcomes.failed_otherwise > 0) fmt::print(stderr, "{}", outcomes.errors);
  }

 private:
  /// The registry removes nothing by itself, and the builder's collector leaves too little room for an export. So both
  /// get a cron job's help.
  void clean_up_beside_registry(int branch) {
    if (host_.disk.available().bytes < kRoomForABuild) host_.docker.run({"buildx", "prune", "-af", "--builder=ci"});
    std::erase(latest_, branch);
    latest_.push_back(branch);
    if (latest_.size() <= kPlainTags) return;
    std::filesystem::remove_all(host_.disk / "registry/docker/registry/v2/repositories/cache/_manifests/tags" /
                                std::to_string(latest_.front()));
    latest_.erase(latest_.begin());
    output_of(plain_->aimed_here(
        {{"docker-registry", "garbage-collect", "--delete-untagged", plain_->folder() / "registry.yml"}}));
  }

  /// It runs once a minute at most, which these builds would outrun, and also a second after the builder has started.
  void let_collector_run() const {
    host_.docker.run({"restart", "buildx_buildkit_ci0"});
    sleep_for(std::chrono::milliseconds{1500});
    eventually([&] {
      return host_.docker.try_run({"buildx", "prune", "-f", "--builder=ci", "--filter=id=none"}).exit_code == 0;
    });
  }

  Invocation build_of(int branch) const {
    const std::string all = read_file(project_ / "packages.txt").value_or("");
    std::string wanted;
    for (const std::string_view line : split(all, '\n')) {
      const auto* const optional =
          std::ranges::find_if(kOptional, [&](const char* name) { return line.find(name) != std::string_view::npos; });
      if (((branch >> (optional - kOptional.begin())) & 1) == 0) wanted += fmt::format("{}\n", line);
    }
    put(context_ / "packages.txt", wanted);

    Words words = agent_ ? host_.headroom.invocation({"run", "--"}).arguments : Words{};
    words.insert(words.end(), {"docker", "buildx", "build", "--builder=ci", "--network=host", "--progress=plain",
                               "--build-arg=REGISTRY=" + host_.registry.host(), context_.path()});
    if (plain_) {
      const std::string cache = fmt::format("type=registry,ref={}/cache:{}", plain_->host(), branch);
      words.insert(words.end(), {"--cache-from=" + cache, "--cache-to=" + cache + ",mode=max,ignore-error=true"});
    }
    return in_github_job({.arguments = words, .timeout = std::chrono::minutes{10}}, "acme/app",
                         fmt::format("refs/heads/topic-{}", branch));
  }

  std::size_t kept_in_builder() const {
    const std::string records = host_.docker.try_run({"buildx", "du", "--builder=ci", "--verbose"}).out;
    return std::ranges::count_if(split(records, '\n'),
                                 [](std::string_view line) { return line.find(kStep) != std::string_view::npos; });
  }

  std::string keeper_;
  Path project_;
  Process server_;
  Scratch context_;
  DockerHost host_{{.store = DockerStore::current_containerd, .size = kDisk, .state_on_disk = true}};
  std::optional<LabRegistry> plain_;
  std::vector<int> latest_;
  std::optional<RunningAgent> agent_;
};

void run(const Words& words) {
  if (words.size() < 2 || (words[1] != "collector" && words[1] != "headroom" && words[1] != "registry"))
    throw Error{ErrorKind::usage, "name the packages' folder, and say collector, headroom or registry"};
  const int count = words.size() > 2 ? std::stoi(words[2]) : 60;
  if (count < 1 || count > (1 << kOptional.size())) throw Error{ErrorKind::usage, "there are 1 to 64 branches"};
  Branches branches{std::filesystem::absolute(words[0]), words[1]};
  for (const int round : {1, 2}) branches.build_all(round, count);
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) { return headroom::test::run_in_lab(argc, argv, headroom::test::run); }
