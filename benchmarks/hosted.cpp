// A two-platform build on each layout of a hosted runner, at a hundredth of its size, without and with the Action.
//
//   hosted_benchmark [LAYOUT [INPUTS]]    such as: small 'need: 600MB'

#include <fmt/core.h>

#include "base/text.h"
#include "tests/support/action_trial.h"

namespace headroom::test {
namespace {

using Layout = HostedRunner::Layout;

class Trials {
 public:
  /// On a new machine. Returns whether the job ended as the docs say.
  bool run(const std::string& name, Layout layout, const std::optional<std::string>& inputs) {
    const HostedRunner runner{layout};
    const Workflows workflows{runner};
    workflows.add("Dockerfile", fmt::format("FROM {}\nCOPY Dockerfile /\n", base_));
    const bool again = exists(cache_ / "kept");
    if (again) output_of({{"cp", "-a", "--no-target-directory", cache_ / "kept", workflows.cache()}});
    remove_all(cache_ / "kept");
    const std::string tag = fmt::format("{}/app:{}", registry_.host(), ++builds_);
    const Stopwatch clock;
    const ProcessResult job = workflows.run((inputs ? action_step(*inputs) : "") + build_step(tag));
    const double seconds = to_seconds(clock.elapsed());
    const ProcessResult index = registry_.try_run({"inspect", "--raw", "--tls-verify=false", "docker://" + tag});
    const bool published = job.exit_code == 0 && index.out.find("amd64") != std::string::npos &&
                           index.out.find("arm64") != std::string::npos;
    const bool full = job.out.find("no space left on device") != std::string::npos;
    const std::size_t removed = runner.missing().size();
    fmt::print("{:10} {:52} {:14} {:5.1f} s  {}, {} removed\n", name,
               inputs ? "{" + *inputs + (again ? "}, with the history" : "}") : "no Action",
               published ? "published" : (full ? "no space left" : "failed"), seconds,
               job.out.find("Moved the engine's data") != std::string::npos ? "expanded" : "not expanded",
               counted(removed, "toolchain folder"));
    // Nothing was known of the job, and all toolchains were not enough. The next run knows.
    if (layout == Layout::small && inputs == "" && full && !again) {
      output_of({{"cp", "-a", workflows.cache(), cache_ / "kept"}});
      return run(name, layout, inputs);
    }
    const bool as_promised = layout == Layout::large ? published && removed == 0 : (inputs ? published : full);
    if (!as_promised || environment("HEADROOM_SHOW_LOGS")) fmt::print("{}\n", job.out);
    std::fflush(stdout);
    return as_promised;
  }

 private:
  LabRegistry registry_;
  ReleaseServer releases_;
  std::string base_ = push(large_base(), registry_.host() + "/base:1");
  Scratch cache_;
  int builds_ = 0;
};

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  using namespace headroom::test;
  enter_lab(argv);
  std::vector<std::optional<std::string>> ways{std::nullopt, "need: 600MB",
                                               "context: ., platforms: 'linux/amd64,linux/arm64'", ""};
  if (argc > 2) ways = {argv[2]};
  Trials trials;
  bool all = true;
  for (const auto& [name, layout] : {std::pair<std::string, Layout>{"two-disks", Layout::two_disks},
                                     {"small", Layout::small},
                                     {"large", Layout::large}}) {
    if (argc > 1 && name != argv[1]) continue;
    for (const std::optional<std::string>& inputs : ways) all = trials.run(name, layout, inputs) && all;
  }
  return all ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
