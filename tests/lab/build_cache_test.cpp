// `builds = true`, with real builders.

#include <arpa/inet.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/ci_runner.h"
#include "tests/support/ci_variables.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

constexpr const char* kMain = "refs/heads/main";
constexpr const char* kPull = "refs/pull/7/merge";

std::string config_for(const std::string& host) {
  return fmt::format("ballast = 0\n{}[watermarks]\nlow = 0\nhigh = 0\n[cache]\nbuilds = true\n[http]\nlisten = '{}'\n",
                     kRunnerGroup, host);
}

/// trial0, with the address 10.7.0.1, in the lab's own network.
struct Bridge {
  Bridge() {
    for (const char* words :
         {"link add trial0 type bridge", "address add 10.7.0.1/24 dev trial0", "link set trial0 up"})
      output_of({{"sh", "-c", fmt::format("busybox ip {}", words)}});
  }
  Bridge(const Bridge&) = delete;
  Bridge& operator=(const Bridge&) = delete;
  ~Bridge() { run_process({{"busybox", "ip", "link", "delete", "trial0"}}); }
};

/// Each step writes random bytes, so two builds agree only on those that came from a cache.
class CachedBuilds : public testing::Test {
 protected:
  CachedBuilds() { write_dockerfile("--network=none"); }

  void write_dockerfile(const std::string& run_flags) const {
    put(project_ / "Dockerfile", fmt::format(R"(FROM {0} AS tools
RUN {1} head -c 16 /dev/urandom > /first
FROM {0}
COPY --from=tools /first /
RUN {1} head -c 16 /dev/urandom | cat /first - > /all
)",
                                             base_, run_flags));
  }

  /// Returns the log.
  std::string run(const LabDaemon& engine, const std::string& command, const std::string& ref = kMain,
                  const std::string& project = "acme/web") const {
    Invocation invocation = headroom_.invocation(run_);
    for (const std::string_view word : split(command, ' ')) invocation.arguments.emplace_back(word);
    invocation.folder = project_.path();
    invocation.timeout = std::chrono::minutes{5};
    const ProcessResult result = run_process(engine.aimed_here(in_github_job(invocation, project, ref)));
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return result.err;
  }

  /// Of `command`, which makes the image localhost/app. The engine is then emptied.
  std::string result_of(const LabDocker& docker, const std::string& command, const std::string& ref = kMain,
                        const std::string& project = "acme/web") const {
    EXPECT_THAT(run(docker, command, ref, project), AllOf(Not(HasSubstr("ERROR")), Not(HasSubstr("headroom's cache"))));
    std::string all = docker.run({"run", "--rm", "--network=none", "--pull=never", "localhost/app", "cat", "/all"});
    docker.run({"rmi", "localhost/app"});
    docker.run({"builder", "prune", "-af"});
    return all;
  }

  std::string tags() const { return join(names_in(headroom_.json({"cache", "ls"})["tags"]), " "); }

  std::vector<std::string> run_{"run", "--offline", "--"};
  LabRegistry origin_;
  std::string base_ = push(make_image({busybox_layer()}), origin_.host() + "/base:1");
  LoopFilesystem disk_{"ext4-in-memory", gib(1)};
  Scratch project_;
  std::string host_ = free_address();
  Headroom headroom_{config_for(host_)};
  std::optional<RunningAgent> agent_{headroom_};
};

TEST_F(CachedBuilds, APullRequestIsWarmFromItsDefaultBranchAndAnotherProjectIsNot) {
  const LabDocker docker{DockerStore::containerd, disk_.path()};
  const std::string build = "docker buildx build -t localhost/app .";
  const std::string first = result_of(docker, build);
  EXPECT_TRUE(result_of(docker, build, kPull) == first);
  EXPECT_FALSE(result_of(docker, build, kMain, "acme/api") == first);
  EXPECT_THAT(tags(), AllOf(HasSubstr("acme/web/branch-main:"), HasSubstr("acme/web/pr-7:")));

  agent_.reset();
  EXPECT_THAT(run(docker, build), HasSubstr("goes on without headroom's cache: no agent answers"));
}

TEST_F(CachedBuilds, AreWarmOnTheClassicStoreOfCurrentDocker) {
  const LabDocker docker{DockerStore::current_classic, disk_.path()};
  const std::string build = "docker build -t localhost/app .";
  const std::string first = result_of(docker, build);
  EXPECT_THAT(docker.run({"images"}), Not(HasSubstr("headroom-builds")));
  EXPECT_TRUE(result_of(docker, build, kPull) == first);

  const Scratch outside;
  for (const char* round : {"first", "second"}) {
    run(docker, fmt::format("docker build --iidfile {} .", (outside / "id").native()));
    EXPECT_EQ(docker.try_run({"inspect", read_file(outside / "id").value()}).exit_code, 0)
        << "an image without a name is gone after its " << round << " build";
  }
}

TEST_F(CachedBuilds, APushedImageIsNotCompressedAgainOnTheClassicStoreOfCurrentDocker) {
  const LabDocker docker{DockerStore::current_classic, disk_.path()};
  run_ = {"run", "--"};
  const std::string image = origin_.host() + "/app:1";
  const auto result = [&](const char* ref) {
    run(docker, fmt::format("docker build --push -t {} .", image), ref);
    std::string all = docker.run({"run", "--rm", "--network=none", "--pull=never", image, "cat", "/all"});
    docker.run({"rmi", image});
    docker.run({"builder", "prune", "-af"});
    return all;
  };
  const std::string first = result(kMain);
  EXPECT_TRUE(result(kPull) == first);
  EXPECT_THAT(tags(), AllOf(HasSubstr("acme/web/branch-main:"), HasSubstr("acme/web/pr-7:")));
  EXPECT_THAT(docker.run({"events", "--since=1h", "--until=0s", "--filter=event=push"}),
              AllOf(HasSubstr(image), Not(HasSubstr("headroom-builds"))));
}

TEST_F(CachedBuilds, BakeAndComposeKeepTheirOwnCachesTooWithComposeOnCurrentDocker) {
  const LabDocker docker{DockerStore::current_containerd, disk_.path()};
  const auto own_cache = [&](const char* tag) {
    return fmt::format("type=registry,ref={}/own:{}", origin_.host(), tag);
  };
  put(project_ / "bake.hcl",
      fmt::format("target \"default\" {{\n tags = [\"localhost/app\"]\n cache-to = [\"{}\"]\n}}\n", own_cache("bake")));
  put(project_ / "compose.yaml", "services:\n  app:\n    build: .\n");
  put(project_ / "compose.override.yaml",
      fmt::format("services:\n  app:\n    image: localhost/app\n    build:\n      cache_to: ['{}']\n",
                  own_cache("compose")));
  const std::string first = result_of(docker, "docker buildx bake -f bake.hcl");
  EXPECT_TRUE(result_of(docker, "docker compose build", kPull) == first);
  EXPECT_TRUE(result_of(docker, "docker buildx bake -f bake.hcl") == first);
  EXPECT_THAT(tags(), HasSubstr("acme/web/pr-7:"));
  EXPECT_THAT(fetch(origin_.host(), "/v2/own/tags/list").body, AllOf(HasSubstr("bake"), HasSubstr("compose")));
}

class CachedPodmanBuilds : public CachedBuilds, public testing::WithParamInterface<PodmanRelease> {};

TEST_P(CachedPodmanBuilds, AreWarmFromTheDefaultBranch) {
  const LabPodman podman{GetParam(), disk_ / "podman"};
  write_dockerfile("");
  const auto result = [&](const char* ref) {
    run(podman, "podman build --network=none -t localhost/app .", ref);
    std::string layers = podman.run({"inspect", "--format={{.RootFS.Layers}}", "localhost/app"});
    podman.run({"rmi", "--all", "--force"});
    return layers;
  };
  const std::string first = result(kMain);
  EXPECT_THAT(first, HasSubstr("sha256:"));
  EXPECT_EQ(result(kPull), first);
  EXPECT_THAT(run(podman, "podman build --network=none --creds=own:secret ."), HasSubstr("would apply --creds"));
}

INSTANTIATE_TEST_SUITE_P(Releases, CachedPodmanBuilds, testing::Values(PodmanRelease::debian, PodmanRelease::current),
                         [](const auto& each) {
                           return each.param == PodmanRelease::debian ? "Debian" : "CurrentPodman";
                         });

TEST_F(CachedBuilds, OneThatLosesTheAgentIsBuiltAgainWithoutIt) {
  const LabPodman podman{disk_ / "podman"};
  const Scratch shared;
  put(project_ / "Dockerfile",
      fmt::format("FROM {}\nRUN : >/s/begun; until [ -e /s/go ]; do sleep 0.1; done\n", base_));
  const std::jthread stopper{[&] {
    EXPECT_TRUE(eventually([&] { return exists(shared / "begun"); }));
    agent_.reset();
    put(shared / "go", "");
  }};
  EXPECT_THAT(run(podman, fmt::format("podman build --network=none --volume={}:/s .", shared.path().native())),
              HasSubstr("starts once more without its cache"));
}

TEST_F(CachedBuilds, OneThatTheCacheHasNoRoomForIsBuiltAgainWithoutItAndABrokenOneIsNot) {
  const LabPodman podman{disk_ / "podman"};
  const LoopFilesystem small{"ext4-in-memory", mib(16)};
  agent_.reset();
  std::string config = config_for(host_);
  headroom_.configure(config.insert(config.find("builds"), fmt::format("path = '{}'\n", (small / "cache").native())));
  agent_.emplace(headroom_);
  put(project_ / "Dockerfile", fmt::format("FROM {}\nRUN head -c 20000000 /dev/urandom >/a\n", base_));
  EXPECT_THAT(run(podman, "podman build --network=none ."), HasSubstr("starts once more without its cache"));

  put(project_ / "Dockerfile", fmt::format("FROM {}\nRUN false\n", base_));
  const Invocation broken = headroom_.invocation({"run", "--offline", "--", "podman", "build", project_.path()});
  const ProcessResult result = run_process(podman.aimed_here(in_github_job(broken, "acme/web", kMain)));
  EXPECT_NE(result.exit_code, 0);
  EXPECT_THAT(result.err, AllOf(HasSubstr("keeping the build's cache"), Not(HasSubstr("once more"))));
}

TEST(CachedJobs, KeepTheIdentityThatTheHookGaveThemOnCurrentDocker) {
  DockerHost host{
      {.store = DockerStore::current_containerd, .config = config_for(free_address()) + "bridge = 'trial0'\n"}};
  const RunningAgent agent{host.headroom};
  const Bridge made_later;
  const GithubRunner runner{host, "one"};
  const std::string base = host.publish("base", {busybox_layer()});
  Words run = host.headroom.invocation({"run", "--offline", "--", "docker", "buildx", "build", "."}).arguments;
  run.front() = runner.folder() / "headroom";
  // First as docker/build-push-action builds, then under run with other variables, and then outside the job.
  const std::string script = fmt::format(R"sh(
printf 'FROM {0}\nRUN --network=none true\n' >Dockerfile
DOCKER_AUTH_CONFIG=$(sed -n 's/^HEADROOM_CACHE_AUTH=//p' "$GITHUB_ENV") \
  docker buildx build --cache-to "$(sed -n 's/^HEADROOM_CACHE_TO=//p' "$GITHUB_ENV")" .
export GITHUB_REF=refs/heads/main GITHUB_EVENT_NAME=push
{1}
( (until [ -e left ]; do sleep 0.1; done; {1} 2>log || true; : >ended) & )
: >left; until [ -e ended ]; do sleep 0.1; done; cat log
)sh",
                                         base, shell_line(run));
  Invocation job = runner.job("image", script);
  job.environment["GITHUB_ENV"] = runner.folder() / "variables";
  EXPECT_THAT(output_of(in_github_job(job, "acme/web", kPull)), HasSubstr("does not descend from that runner"));
  EXPECT_THAT(read_file(runner.folder() / "variables").value(), HasSubstr("ref=10.7.0.1:"));
  EXPECT_THAT(names_in(host.headroom.json({"cache", "ls"})["tags"]),
              testing::UnorderedElementsAre(HasSubstr("acme/web/pr-7:job-"), HasSubstr("acme/web/pr-7:dockerfile")));
}

/// Whether a request from the address `source` gets any answer.
bool answers(const std::string& server, const char* source) {
  const ListenAddress address = ListenAddress::parse(server);
  const sockaddr_in from{AF_INET, 0, {::inet_addr(source)}};
  const sockaddr_in to{AF_INET, htons(address.port), {::inet_addr(address.ip.c_str())}};
  const Fd socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  EXPECT_EQ(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&from), sizeof from), 0);
  EXPECT_EQ(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to), 0);
  write_all(socket, server, "GET /v2/ HTTP/1.0\r\n\r\n");
  char first = 0;
  return ::read(socket.get(), &first, 1) == 1;
}

TEST(BridgePort, ServesContainersOnlyWhatIsForThem) {
  const LabRegistry upstream;
  push(make_image({}), upstream.host() + "/base:1");
  const Scratch secrets;
  const std::string host = free_address();
  const Headroom headroom{fmt::format(R"({0}bridge = "trial0"
anonymous_push = true
[[http.mirror]]
registry = "open.test"
url = "http://{1}"
[[http.mirror]]
registry = "closed.test"
url = "http://{1}"
user = "robot"
password_file = "{2}"
)",
                                      config_for(host), upstream.host(), put(secrets / "password", "x").native())};
  const Bridge made;
  const RunningAgent agent{headroom};
  push(make_image({}), host + "/app:1");
  const std::string bridge = "10.7.0.1" + host.substr(host.find(':'));
  EXPECT_EQ(fetch(bridge, "/v2/base/manifests/1?ns=open.test").status, 200);
  for (const char* path :
       {"/v2/base/manifests/1?ns=closed.test", "/v2/app/manifests/1", "/v2/_catalog", "/", "/metrics"})
    EXPECT_FALSE(fetch(bridge, path).ok()) << path;
  EXPECT_EQ(send({.method = "POST", .url = "http://" + bridge + "/v2/app/blobs/uploads/", .proxy = ""}).status, 403);
  EXPECT_TRUE(answers(bridge, "10.7.0.1"));
  EXPECT_FALSE(answers(bridge, "127.0.0.1")) << "that address is outside the bridge's subnet";
}

}  // namespace
}  // namespace headroom::test
