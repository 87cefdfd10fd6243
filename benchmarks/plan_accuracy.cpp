// Compares the peak that `plan` predicts with the one sampled during real pulls and builds, beside two rules of thumb.
//
//   benchmarks/plan-packages FOLDER && plan_accuracy_benchmark FOLDER [PREFIX of the projects to run]

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "benchmarks/plan_machine.h"
#include "benchmarks/timing.h"

namespace headroom::test {
namespace {

constexpr std::array<const char*, 7> kProjects{"apt-python", "apt-git", "conda-python", "conda-cmake",
                                               "npm-lint",   "npm-web", "conda-git"};

struct Run {
  bool pull = false;
  double real = 0;
  double expected = 0;
  double high = 0;
  double thrice_compressed = 0;
  double past_peak = 0;
};

class Trials {
 public:
  explicit Trials(Path packages) : packages_{std::move(packages)} {
    const PlanMachine machine{1};
    const std::string debian = registry_.host() + "/debian:1";
    machine.peak_during({{"import", packages_ / "debian.tar", debian}, {"push", debian}});
    machine.project().write("Dockerfile", fmt::format("FROM {}\nADD node.tar /\n", debian));
    std::filesystem::copy(packages_ / "node.tar", machine.project().path());
    machine.build_and_push({machine.project().path()}, registry_.host() + "/node:1");
    fmt::print("{:14}{:12}{:12}{:>10}{:>10}{:>10}{:>8}   (MiB)\n", "project", "engine", "run", "real", "expected",
               "high", "error");
  }

  /// Each project starts on another engine, and meets all three.
  void run_project(const std::string& name, std::size_t engine) {
    name_ = name;
    image_ = fmt::format("{}/{}:latest", registry_.host(), name);
    {
      const PlanMachine machine{engine};
      largest_peak_ = machine.build_and_push(check_out(machine, "1"), image_);
      compressed_ = Project{}
                        .plan({"--free=1TB", "--image", image_})["builds"]
                        .elements()
                        .at(0)["bases"]
                        .elements()
                        .at(0)["compressed"]
                        .number();
      rebuild(machine, "warm build");
    }
    rebuild(PlanMachine{engine + 1}, "cold build");
    pull(PlanMachine{engine + 2});
    pull(PlanMachine{engine});
  }

  const std::vector<Run>& runs() const { return runs_; }

 private:
  /// As a checkout does, it leaves the files that have not changed alone.
  Words check_out(const PlanMachine& machine, const std::string& version) const {
    const Path from = packages_ / "projects" / name_ / version;
    for (const auto& entry : std::filesystem::recursive_directory_iterator{from}) {
      if (!entry.is_regular_file()) continue;
      const Path name = entry.path().lexically_relative(from);
      const std::optional<std::string> content = read_file(entry);
      if (content != read_file(machine.project().path() / name)) machine.project().write(name, content.value_or(""));
    }
    return {machine.project().path(), "--build-arg=REGISTRY=" + registry_.host()};
  }

  void rebuild(const PlanMachine& machine, const std::string& kind) {
    const Words flags = check_out(machine, "2");
    const std::string tag = fmt::format("{}/{}:{}", registry_.host(), name_, runs_.size());
    Words asked = machine.with_builder(flags);
    asked.insert(asked.end(), {"--tag", tag, "--push"});
    const Json plan = machine.project().plan(asked);
    record(machine, kind, plan, machine.build_and_push(flags, tag));
  }

  /// A builder pulls by building on the image.
  void pull(const PlanMachine& machine) {
    const bool builds = machine.engine() == "builder";
    machine.project().write("Dockerfile", fmt::format("FROM {}\nRUN true\n", image_));
    const Json plan = machine.project().plan(builds ? machine.with_builder({}) : Words{"--image", image_});
    const Words command =
        builds ? machine.with_builder({"buildx", "build", machine.project().path()}) : Words{"pull", image_};
    record(machine, "pull", plan, machine.peak_during({command}));
  }

  void record(const PlanMachine& machine, const std::string& kind, const Json& plan, double real) {
    const Run& run = runs_.emplace_back(Run{kind == "pull", real, plan["peak"]["expected"].number(),
                                            plan["peak"]["high"].number(), 3 * compressed_, 1.15 * largest_peak_});
    largest_peak_ = std::max(largest_peak_, real);
    const double unit = mib(1).real();
    fmt::print("{:14}{:12}{:12}{:10.1f}{:10.1f}{:10.1f}{:+7.1f}%{}\n", name_, machine.engine(), kind, real / unit,
               run.expected / unit, run.high / unit, 100 * (run.expected / real - 1),
               run.high < real ? "   not covered" : "");
    std::fflush(stdout);
  }

  Path packages_;
  LabRegistry registry_;
  Process packages_server_{{{busybox_path(), "httpd", "-f", "-p", "127.0.0.1:8080", "-h", packages_ / "www"}}};
  std::string name_;
  std::string image_;
  double compressed_ = 0;
  double largest_peak_ = 0;
  std::vector<Run> runs_;
};

void summarise(const std::vector<Run>& runs, const char* name, double Run::*expected, double Run::*high) {
  std::vector<double> pulls;
  std::vector<double> builds;
  std::vector<double> ratios;
  for (const Run& run : runs) {
    (run.pull ? pulls : builds).push_back(100 * std::abs(run.*expected / run.real - 1));
    ratios.push_back(run.*high / run.real);
  }
  fmt::print(
      "{:26}median error: pulls {:.1f}%, builds {:.1f}%; covers {} of {}, at a median of {:.2f} times the peak\n", name,
      median(pulls), median(builds), std::ranges::count_if(ratios, [](double ratio) { return ratio >= 1; }),
      runs.size(), median(ratios));
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  using namespace headroom::test;
  if (argc < 2) throw std::runtime_error{"give the folder that plan-packages filled"};
  enter_lab(argv);
  Trials trials{std::filesystem::absolute(argv[1])};
  for (std::size_t i = 0; i < kProjects.size(); ++i) {
    if (std::string_view{kProjects[i]}.starts_with(argc > 2 ? argv[2] : "")) trials.run_project(kProjects[i], i);
  }
  summarise(trials.runs(), "plan", &Run::expected, &Run::high);
  summarise(trials.runs(), "compressed size x 3", &Run::thrice_compressed, &Run::thrice_compressed);
  summarise(trials.runs(), "largest past peak x 1.15", &Run::past_peak, &Run::past_peak);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
