// Compares the peak that `plan` predicts for first builds that install Python packages with the one that is sampled.
// The base is there already, so the steps are all that is predicted.
//
//   benchmarks/plan-wheels FOLDER && python_plan_benchmark FOLDER [PREFIX of the builds to run]
//
// The planner's allowances are chosen on the builds with the prefix "tuning", which run only when they are named.

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "benchmarks/plan_machine.h"
#include "benchmarks/timing.h"
#include "tests/support/images.h"

namespace headroom::test {
namespace {

struct Build {
  std::string name;
  std::string architecture;
  std::size_t engine;
  std::string packages;  ///< They are in requirements.txt, pyproject.toml and uv.lock too.
  std::string steps;     ///< `$ALL` stands for them.
};

const std::string kVenv = "RUN python -m venv /opt/venv\nENV PATH=/opt/venv/bin:$PATH\n";
const std::string kCacheMount = "RUN --mount=type=cache,target=/root/.cache ";

const std::vector<Build> kBuilds{
    {"tuning-small", "amd64", 0, "setuptools", "RUN pip install --no-cache-dir $ALL"},
    {"tuning-cached", "amd64", 1, "sphinx pytest", "RUN pip install $ALL"},
    {"tuning-venv", "amd64", 2, "plotly pytest", kVenv + "RUN pip install --no-cache-dir $ALL"},
    {"tuning-uv", "amd64", 1, "sphinx plotly", "RUN uv pip install --system --compile-bytecode $ALL"},
    {"pip-flask", "amd64", 1, "flask requests sqlalchemy", "RUN pip install $ALL"},
    {"pip-django-chown", "amd64", 0, "django boto3",
     kVenv + "COPY . .\nRUN pip install --no-cache-dir -r requirements.txt\nRUN chown -R 1000 /opt/venv"},
    {"pip-project", "amd64", 2, "pandas matplotlib", "COPY . .\n" + kCacheMount + "pip install -r requirements.txt"},
    {"pip-stages", "amd64", 1, "scikit-learn",
     kVenv + "RUN pip install $ALL\nFROM base\nCOPY --from=work /opt/venv /opt/venv"},
    {"pip-large", "amd64", 2, "torch jax polars scikit-image", "RUN pip install --no-cache-dir $ALL"},
    {"uv-large", "amd64", 1, "torch jax numba statsmodels polars", "RUN uv pip install --system --no-cache $ALL"},
    {"uv-lock-chown", "amd64", 2, "polars pydantic boto3", "COPY . .\nRUN uv sync --frozen\nRUN chown -R 1000 /app"},
    {"uv-mount", "amd64", 0, "scikit-image", "COPY . .\n" + kCacheMount + "uv pip install --system -r pyproject.toml"},
    {"pip-arm", "arm64", 1, "flask requests", "RUN pip install --no-cache-dir $ALL"},
    {"pip-arm-numpy", "arm64", 2, "numpy", "RUN pip install --no-compile $ALL"},
    {"uv-arm", "arm64", 2, "pandas scipy", "RUN uv pip install --system $ALL"},
    {"uv-arm-lock", "arm64", 1, "pandas sqlalchemy", "COPY . .\n" + kCacheMount + "uv sync --frozen"},
};

/// What has passed through the lab's loopback device.
double bytes_on_loopback() {
  const std::string table = read_file("/proc/net/dev").value();
  return std::stod(table.substr(table.find("lo:") + 3));
}

struct Run {
  double real = 0;
  Json plan;
  Json blind_plan;  ///< Without the index.
  double read_by_plan = 0;
  double read_by_build = 0;
};

class Trials {
 public:
  explicit Trials(Path inputs) : inputs_{std::move(inputs)} {
    std::vector<Image> images;
    const Json settings = Json::object({{"Env", Words{"PATH=/usr/local/bin:/usr/bin:/bin", "PYTHON_VERSION=3.13"}}});
    for (const Platform& platform : {kAmd64, kArm64}) {
      const std::string tar = read_file(inputs_ / (platform.architecture + ".tar"), gib(1)).value();
      images.push_back(make_image({{make_blob(media_type::kOciGzip, gzip(tar)), Digest::of(tar), {tar.size()}}},
                                  platform, settings));
    }
    base_ = push(make_index(images), registry_.host() + "/base:1");
    // The kernel forgets the emulator when this mount ends with the lab.
    output_of({{"sh", "-ec",
                "cd /proc/sys/fs; mount -t binfmt_misc none binfmt_misc; [ -e binfmt_misc/qemu-aarch64 ] || "
                "cat /usr/lib/binfmt.d/qemu-aarch64.conf >binfmt_misc/register"}});
    fmt::print("{:18}{:12}{:>9}{:>9}{:>9}{:>9}{:>8}{:>9}   (MiB)\n", "build", "engine", "layers", "real", "expected",
               "high", "error", "no index");
  }

  Run run(const Build& build) const {
    const PlanMachine machine{build.engine, gib(8)};
    const Project& project = machine.project();
    const Words flags{project.path(), "--platform=linux/" + build.architecture};
    project.write("Dockerfile", fmt::format("FROM {}\nRUN true\n", base_));
    machine.build_and_push(flags, registry_.host() + "/other:1");
    Words asked = machine.with_builder(flags);
    const std::string tag = fmt::format("{}/{}:1", registry_.host(), build.name);
    asked.insert(asked.end(), {"--tag", tag, "--push"});
    project.plan(asked);

    check_out(build, project);
    Run run;
    asked.emplace_back("--offline");
    run.blind_plan = project.plan(asked);
    asked.pop_back();
    const double before = bytes_on_loopback();
    run.plan = project.plan(asked);
    run.read_by_plan = bytes_on_loopback() - before;
    const std::size_t logged = server_.err().size();
    run.real = machine.build_and_push(flags, tag);
    run.read_by_build = size_of_wheels_in(server_.err().substr(logged));
    print(build, machine, run);
    return run;
  }

 private:
  void check_out(const Build& build, const Project& project) const {
    const std::string index = "http://127.0.0.1:8080/" + build.architecture;
    Words names;
    for (const std::string_view name : split(build.packages, ' ')) names.emplace_back(name);
    project.write("requirements.txt", join(names, "\n"));
    project.write("pyproject.toml",
                  fmt::format("[project]\nname = 'app'\nversion = '1'\nrequires-python = '==3.13.*'\n"
                              "dependencies = {}\n[tool.uv]\nenvironments = [\"sys_platform == 'linux'\"]\n",
                              Json{names}.dump()));
    if (build.steps.find("uv sync") != std::string::npos) {
      output_of({{inputs_ / "tools/bin/uv", "lock", "--no-cache", "--default-index", index, "--python",
                  inputs_ / "tools/bin/python"},
                 {},
                 project.path()});
    }
    // pip keeps nothing in its cache from a host without TLS, unless that is trusted.
    project.write("Dockerfile",
                  fmt::format("FROM {0} AS base\nFROM base AS work\nARG ALL=\"{1}\"\nWORKDIR /app\n"
                              "ENV PIP_INDEX_URL={2} PIP_TRUSTED_HOST=127.0.0.1 UV_DEFAULT_INDEX={2}\n{3}\n",
                              base_, build.packages, index, build.steps));
  }

  /// Of those that the server's log names.
  double size_of_wheels_in(const std::string& log) const {
    std::set<Path> wheels;
    for (const std::string_view line : split(log, '\n')) {
      if (line.ends_with(".whl")) wheels.insert(inputs_ / "www" / line.substr(line.find('/') + 1));
    }
    double size = 0;
    for (const Path& wheel : wheels) size += static_cast<double>(file_size(wheel));
    return size;
  }

  static void print(const Build& build, const PlanMachine& machine, const Run& run) {
    const double unit = mib(1).real();
    double largest = 0;
    for (const Json& step : run.plan["builds"].elements().at(0)["steps"].elements()) {
      largest = std::max(largest, step["size"]["expected"].number());
      if (step["size"]["evidence"].string() == "assumed") fmt::print("  {}\n", step["source"].string());
    }
    const Json peak = run.plan["peak"];
    fmt::print("{:18}{:12}{:9.1f}{:9.1f}{:9.1f}{:9.1f}{:+7.1f}%{:9.1f}{}\n", build.name, machine.engine(),
               largest / unit, run.real / unit, peak_of(run.plan), peak["high"].number() / unit,
               100 * (peak["expected"].number() / run.real - 1), peak_of(run.blind_plan),
               peak["high"].number() < run.real ? "   not covered" : "");
    std::fflush(stdout);
  }

  Path inputs_;
  LabRegistry registry_;
  Process server_{{{busybox_path(), "httpd", "-f", "-vv", "-p", "127.0.0.1:8080", "-h", inputs_ / "www"}}};
  std::string base_;
};

void summarise(const std::vector<Run>& runs, const char* name, Json Run::*plan) {
  std::vector<double> errors;
  std::vector<double> bounds;
  for (const Run& run : runs) {
    errors.push_back(100 * std::abs((run.*plan)["peak"]["expected"].number() / run.real - 1));
    bounds.push_back((run.*plan)["peak"]["high"].number() / run.real);
  }
  fmt::print(
      "{}: median error {:.1f}%, worst {:.1f}%; the high figure covers {} of {}, at a median of {:.2f} times the "
      "peak\n",
      name, median(errors), std::ranges::max(errors),
      std::ranges::count_if(bounds, [](double bound) { return bound >= 1; }), runs.size(), median(bounds));
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  using namespace headroom::test;
  if (argc < 2) throw std::runtime_error{"give the folder that plan-wheels filled"};
  enter_lab(argv);
  const Trials trials{std::filesystem::absolute(argv[1])};
  std::vector<Run> runs;
  double read_by_plans = 0;
  double wheels = 0;
  for (const Build& build : kBuilds) {
    if (argc > 2 ? !build.name.starts_with(argv[2]) : build.name.starts_with("tuning")) continue;
    read_by_plans += runs.emplace_back(trials.run(build)).read_by_plan;
    wheels += runs.back().read_by_build;
  }
  if (runs.empty()) throw std::runtime_error{"no build has that prefix"};
  summarise(runs, "plan", &Run::plan);
  summarise(runs, "without the index", &Run::blind_plan);
  fmt::print("The plans read {:.1f} MB, with all headers, which is {:.2f}% of the wheels' {:.0f} MB.\n",
             read_by_plans / 1e6, 100 * read_by_plans / wheels, wheels / 1e6);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
