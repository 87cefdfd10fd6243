#include "tests/support/ci_runner.h"

#include <fmt/core.h>

#include <atomic>

namespace headroom::test {
namespace {

constexpr std::string_view kWorker = R"(
set -a; . "$RUNNER_FOLDER/.env"; set +a
mkdir -p "$GITHUB_WORKSPACE" "$HOME/docker" && cd "$GITHUB_WORKSPACE" || exit 99
cp "$DOCKER_CONFIG/config.json" "$HOME/docker/"
export DOCKER_CONFIG=$HOME/docker
status=0
if [ -n "$ACTIONS_RUNNER_HOOK_JOB_STARTED" ]; then bash -e $ACTIONS_RUNNER_HOOK_JOB_STARTED || status=$?; fi
if [ $status = 0 ]; then bash -e -c "$1" || status=$?; fi
if [ -n "$ACTIONS_RUNNER_HOOK_JOB_COMPLETED" ]; then bash -e $ACTIONS_RUNNER_HOOK_JOB_COMPLETED || status=98; fi
exit $status
)";

using std::filesystem::perms;

void open_the_way_to(const Path& path) {
  for (Path above = path.parent_path(); above.native().starts_with("/tmp/"); above = above.parent_path()) {
    std::filesystem::permissions(above, perms::others_exec | perms::others_read, std::filesystem::perm_options::add);
  }
}

}  // namespace

GithubRunner::GithubRunner(const DockerHost& host, std::string name, const std::vector<std::string>& install_options)
    : host_{host}, name_{std::move(name)} {
  // The build folder may be closed to other users.
  std::filesystem::copy(program_path(), folder_ / "headroom");
  std::filesystem::copy("/bin/bash", folder_ / "Runner.Worker");
  Invocation install =
      host.headroom.invocation({"hook", "install", "github", "--dir", folder_ / "hooks", "--runner", folder()});
  install.arguments.front() = folder_ / "headroom";
  install.arguments.insert(install.arguments.end(), install_options.begin(), install_options.end());
  output_of(install);
  for (const Path& path :
       {folder(), host.docker.socket(), Path{install.arguments[2]}, host.docker.folder() / "client/config.json"}) {
    open_the_way_to(path);
    std::filesystem::permissions(path, perms::all);
  }
  open_the_way_to(host.headroom.state());  // The agent's socket lies there.
}

Invocation GithubRunner::job(const std::string& name, const std::string& script) const {
  Invocation invocation =
      host_.docker.aimed_here({.arguments = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                                             folder_ / "Runner.Worker", "-c", std::string{kWorker}, "worker", script},
                               .folder = folder(),
                               .timeout = std::chrono::minutes{30}});
  static std::atomic<int> runs{0};
  for (const auto& [key, value] : std::map<std::string, std::string>{{"GITHUB_ACTIONS", "true"},
                                                                     {"GITHUB_REPOSITORY", "team/app"},
                                                                     {"GITHUB_WORKFLOW", "CI"},
                                                                     {"GITHUB_JOB", name},
                                                                     {"GITHUB_RUN_ID", std::to_string(++runs)},
                                                                     {"GITHUB_WORKSPACE", folder_ / "work"},
                                                                     {"GITHUB_STEP_SUMMARY", folder_ / "summary.md"},
                                                                     {"RUNNER_NAME", name_},
                                                                     {"RUNNER_FOLDER", folder()},
                                                                     {"HOME", folder()},
                                                                     {"DOCKER_BUILDKIT", "1"}}) {
    invocation.environment[key] = value;
  }
  return invocation;
}

std::deque<GithubRunner> four_runners(const DockerHost& host, const std::string& need) {
  std::deque<GithubRunner> runners;
  for (const char* name : {"one", "two", "three", "four"})
    runners.emplace_back(host, name, std::vector<std::string>{"--need", need});
  return runners;
}

std::string busy_job(const DockerHost& host, int number, Bytes size, const std::string& base) {
  const std::string use =
      "sleep 1\ndocker image inspect {0} >/dev/null || exit 42\ndocker run --rm --pull=never --network=none {0} true\n";
  if (number % 3 == 2) {
    // On the containerd store, a built layer is there twice and compressed once.
    const std::string image = fmt::format("built-{}", number);
    return fmt::format(
               "printf 'FROM {}\\nRUN head -c {} /dev/zero >/{}\\n' >Dockerfile\ndocker build -q --network=none -t {} "
               ".\n",
               base, size.count / 2, number, image) +
           fmt::format(fmt::runtime(use), image);
  }
  const std::string name = fmt::format("pulled-{}", number);
  const std::string image = host.publish(
      name, {busybox_layer(), plain_layer(name, size.count / mib(1).count - 1, mib(1)), noise_layer(kib(512), number)});
  return fmt::format("docker pull -q {}\n", image) + fmt::format(fmt::runtime(use), image);
}

}  // namespace headroom::test
