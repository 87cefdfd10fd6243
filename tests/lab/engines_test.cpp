#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/program.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

class Engines : public testing::Test {
 protected:
  std::string publish(const std::string& name, std::uint64_t seed) const {
    return push(runnable_image(mib(4), seed), registry.host() + "/" + name);
  }

  /// Prunes all that may go, and checks the plan against what the disk then shows.
  std::vector<std::string> prune_all(const Invocation& invocation) const {
    const ProcessResult result = run_process(invocation);
    EXPECT_EQ(result.exit_code, 3) << result.err;
    const Json report = Json::parse(result.out, "the report");
    EXPECT_NEAR(report["planned_bytes"].number(), report["freed_bytes"].number(), mib(1).real()) << result.out;
    return removed_names(report);
  }
  Invocation prune() const { return headroom.invocation({"--json", "prune", "--free", "100%"}); }
  std::vector<std::string> prune_all() const { return prune_all(prune()); }

  void configure(const std::string& sources) { headroom.configure("min_age = 0\n" + sources); }
  std::string kept(const std::string& name) const { return item_named(headroom.json({"du"}), name)["kept"].string(); }

  LoopFilesystem disk{"ext4", mib(600)};
  LabRegistry registry;
  Scratch scratch;
  Headroom headroom;
};

TEST_F(Engines, PodmansIntermediateImagesGoButNotThoseOfAnImageThatStays) {
  const LabPodman podman{disk / "podman"};
  const std::string base = publish("base:1", 1);
  const auto build = [&](std::uint64_t seed, const std::string& flag) {
    podman.run({"build", "--layers", "--network=none", flag,
                write_context(scratch / std::to_string(seed), base, mib(4), seed, "ENV A=b\nCOPY Dockerfile /")});
  };
  build(2, "--tag=registry.invalid/unpushed");
  build(3, "--manifest=list");
  build(4, "--quiet");
  const std::string pulled = publish("pulled:1", 5);
  podman.run({"pull", pulled});
  podman.run({"tag", pulled, "alias"});
  configure(fmt::format("[[source]]\nkind = \"podman\"\nroot = \"{}\"\n", podman.root().native()));

  EXPECT_THAT(kept("registry.invalid/unpushed:latest"), HasSubstr("no registry"));
  EXPECT_EQ(prune_all(podman.aimed_here(prune())).size(), 4U) << "the pulled image, and three steps of the last build";
  EXPECT_THAT(podman.run({"images"}), Not(HasSubstr("alias")));
  podman.run({"run", "--rm", "registry.invalid/unpushed", "/bin/busybox", "test", "-f", "/payload-2"});
  podman.run({"manifest", "push", "--all", "list", "docker://" + registry.host() + "/list:1"});
}

TEST_F(Engines, PodmansImagesAreMeantByTheirShortNamesAndDigests) {
  const LabPodman podman{disk / "podman"};
  const std::string by_digest = publish("by-digest:1", 1);
  const std::string unpinned = publish("unpinned:1", 2);
  podman.run({"pull", by_digest, unpinned, publish("team/short:1", 3)});
  configure(fmt::format("[[source]]\nkind = \"podman\"\nroot = \"{}\"\n", podman.root().native()));
  headroom.json({"pin", "short:1", by_digest + "@" + runnable_image(mib(4), 1).descriptor.digest.string()});
  EXPECT_THAT(prune_all(podman.aimed_here(prune())), testing::ElementsAre(unpinned));
}

TEST_F(Engines, RootlessPodmanIsPrunedAsItsOwner) {
  const Path home = disk / "home";
  const Path passwd =
      put(scratch / "passwd", fmt::format("root:x:0:0::/root:/bin/sh\nci:x:4321:4321::{}:/bin/sh\n", home.native()));
  put(home / ".config/containers/policy.json", R"({"default": [{"type": "insecureAcceptAnything"}]})");
  put(home / ".config/containers/storage.conf", "[storage]\ndriver = \"overlay\"\n");
  put(home / ".config/containers/containers.conf",
      fmt::format("[engine]\nruntime = \"runc\"\ncgroup_manager = \"cgroupfs\"\nevents_logger = \"none\"\n"
                  "lock_type = \"file\"\nconmon_path = [\"{0}/conmon\"]\n[engine.runtimes]\nrunc = [\"{0}/runc\"]\n",
                  environment("HEADROOM_LAB").value() + "/bin"));
  fs::create_directories("/run/user/4321");
  fs::permissions(disk.path().parent_path(), fs::perms::others_exec, fs::perm_options::add);
  output_of({.arguments = {"chown", "-R", "4321:4321", home, "/run/user/4321"}});
  // The user exists only for these commands.
  const auto with_user = [&](Invocation invocation) {
    invocation.arguments.insert(
        invocation.arguments.begin(),
        {"unshare", "--mount", "sh", "-c", R"(mount --bind "$0" /etc/passwd && exec "$@")", passwd});
    return invocation;
  };
  const auto podman = [&](const std::string& arguments) {
    return output_of(with_user(
        {.arguments = {"setpriv", "--reuid=4321", "--regid=4321", "--clear-groups", "sh", "-c", "podman " + arguments},
         .environment = {{"HOME", home}, {"XDG_RUNTIME_DIR", "/run/user/4321"}},
         .folder = "/"}));
  };
  const std::string image = publish("app:1", 1);
  podman("pull --tls-verify=false " + image);
  configure(
      fmt::format("[[source]]\nkind = \"podman\"\nroot = \"{}/.local/share/containers/storage\"\n", home.native()));

  EXPECT_THAT(prune_all(with_user(prune())), ElementsAre(image));
  EXPECT_EQ(podman("images --quiet"), "");
  EXPECT_EQ(output_of({.arguments = {"find", home, "-uid", "0"}}), "");
}

TEST_F(Engines, ContainerdSparesPinnedImagesAndAKubeletsUnlessConfigured) {
  const LabContainerd containerd{disk / "containerd"};
  const auto pull = [&](const std::string& name_space, const std::string& image) {
    containerd.run({"-n", name_space, "images", "pull", "--plain-http", image});
    return image;
  };
  const std::string plain = pull("default", publish("plain:1", 1));
  const std::string pause = pull("k8s.io", publish("pause:1", 2));
  const std::string app = pull("k8s.io", publish("app:1", 3));
  const std::string pod = pull("k8s.io", publish("pod:1", 4));
  containerd.run({"-n", "k8s.io", "images", "label", pause, "io.cri-containerd.pinned=pinned"});
  containerd.run({"-n", "k8s.io", "images", "tag", app, registry.host() + "/app:2"});
  containerd.run(
      {"-n", "k8s.io", "containers", "create", "--label=io.cri-containerd.kind=sandbox", pod, "pod", "/bin/busybox"});

  configure(fmt::format("[[source]]\nkind = \"containerd\"\nhost = \"{}\"\n", containerd.socket().native()));
  EXPECT_THAT(kept(app), HasSubstr("kubelet"));
  EXPECT_THAT(prune_all(), ElementsAre(plain));

  configure(containerd.source() + "prune_kubernetes = true\n");
  EXPECT_THAT(prune_all(), ElementsAre(app));
  EXPECT_EQ(containerd.run({"-n", "k8s.io", "images", "ls", "-q"}), pause + "\n" + pod + "\n");
}

TEST_F(Engines, BlobsThatDockerAndAnotherNamespaceHoldCountWithTheLastOfThem) {
  const LabDocker docker{DockerStore::containerd, disk.path()};
  const std::string image = publish("both:1", 1);
  docker.run({"pull", image});
  output_of(docker.aimed_here({.arguments = {"ctr", "-n", "ci", "images", "pull", "--plain-http", image}}));

  configure(docker.source());
  const double alone = headroom.json({"prune", "--free", "100%", "--dry-run"}, 3)["planned_bytes"].number();
  configure(docker.source() + fmt::format("[[source]]\nkind = \"containerd\"\nhost = \"{}/containerd.sock\"\n",
                                          docker.folder().native()));
  const double both = headroom.json({"prune", "--free", "100%", "--dry-run"}, 3)["planned_bytes"].number();
  EXPECT_GT(both, 2 * alone + mib(4).real());
  EXPECT_THAT(prune_all(), ElementsAre(image, image));
}

TEST_F(Engines, BuildxCachesOfBothFormsStillServeAfterTheirOldBlobsHaveGone) {
  const Scratch data;
  const LabDocker docker{DockerStore::containerd, data.path()};
  const std::string base = publish("base:1", 1);
  const auto build = [&](std::uint64_t seed, std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"buildx", "build", "--progress=plain",
                                 write_context(scratch / std::to_string(seed), base, mib(4), seed)});
    const ProcessResult result = docker.try_run(flags);
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return result.err;
  };
  for (const std::uint64_t seed : {2, 3}) {
    build(seed, {"--cache-to=type=local,image-manifest=false,dest=" + (disk / "index").native()});
    build(seed, {"--cache-to=type=local,image-manifest=true,dest=" + (disk / "manifest").native()});
  }
  configure(path_source("layout", disk / "*"));

  const Bytes before = disk.used().bytes;
  EXPECT_THAT(prune_all(), UnorderedElementsAre(disk / "index", disk / "manifest"));
  EXPECT_GE(before - disk.used().bytes, mib(8));
  for (const char* cache : {"index", "manifest"}) {
    docker.run({"system", "prune", "--all", "--force"});
    EXPECT_THAT(build(3, {"--cache-from=type=local,src=" + (disk / cache).native()}), HasSubstr("CACHED"));
  }
}

class Leftovers : public Engines, public testing::WithParamInterface<DockerStore> {};

TEST_P(Leftovers, AreShownAndGoOnlyWhereTheirKindIsEnabledAndIdle) {
  const LabDocker docker{GetParam(), disk.path()};
  const std::string image = publish("job:1", 1);
  const auto start = [&](const std::string& name, std::vector<std::string> flags, bool stays) {
    flags.insert(flags.begin(), {"run", "--detach", "--network=none", "--stop-signal=KILL", "--name", name});
    flags.insert(flags.end(), {image, "/bin/busybox", "sh", "-c",
                               stays ? "/bin/busybox sleep 600" : "/bin/busybox cp noise-1 copy"});
    docker.run(flags);
    if (stays) docker.run({"exec", name, "/bin/busybox", "cp", "noise-1", "/data/"});
    if (!stays) docker.run({"wait", name});
  };
  const std::string gitlab = "--label=com.gitlab.gitlab-runner.managed=true";
  for (const char* volume : {"runner-a-cache-1", "runner-a-cache-2"}) docker.run({"volume", "create", gitlab, volume});
  put(docker.root() / "volumes/runner-a-cache-1/_data/cache.zip", noise(mib(4), 2));
  docker.run({"volume", "create", "buildx_buildkit_gone0_state"});
  put(docker.root() / "volumes/buildx_buildkit_gone0_state/_data/cache.db", noise(mib(4), 3));
  start("e2e-control-plane", {"--label=io.x-k8s.kind.cluster=e2e", "--volume=/data"}, true);
  start("e2e-worker", {"--label=io.x-k8s.kind.cluster=e2e", "--volume=/data"}, true);
  start("ended-job", {gitlab}, false);
  start("running-job", {gitlab, "--volume=runner-a-cache-2:/data"}, true);
  start("someones-database", {"--volume=/data"}, false);

  configure(docker.source());
  const Json cluster = item_named(headroom.json({"du"}), "e2e");
  EXPECT_EQ(cluster["kind"].string(), "kind-cluster");
  EXPECT_GE(cluster["exclusive"].bytes(), mib(8));
  EXPECT_FALSE(cluster["last_used"].is_null());
  EXPECT_THAT(prune_all(), IsEmpty());

  configure(docker.source() + "remove_idle = {ci_containers = 0, kind_clusters = \"1h\"}\n");
  EXPECT_THAT(kept("e2e"), HasSubstr("remove_idle.kind_clusters is 60m"));
  EXPECT_THAT(prune_all(), ElementsAre("ended-job"));

  configure(docker.source() + "remove_idle = {builders = 0, gitlab_caches = 0, kind_clusters = 0}\n");
  EXPECT_THAT(prune_all(), UnorderedElementsAre("e2e", "runner-a-cache-1", "buildx_buildkit_gone0"));
  EXPECT_EQ(docker.run({"ps", "--all", "--format={{.Names}}"}), "someones-database\nrunning-job\n");
}

INSTANTIATE_TEST_SUITE_P(Stores, Leftovers, testing::ValuesIn(kAllStores),
                         [](const auto& instance) { return name_of(instance.param); });

TEST_F(Engines, HungEnginesCostOnlyTheirOwnSources) {
  const LabDocker docker{DockerStore::classic, disk / "docker"};
  const LabPodman podman{disk / "podman"};
  const LabContainerd containerd{disk / "containerd"};
  const std::string image = publish("app:1", 1);
  docker.run({"pull", image});
  podman.run({"pull", image});
  containerd.run({"images", "pull", "--plain-http", image});
  const Path folder = put(disk / "work/job", noise(mib(4), 1));
  configure(docker.source() + podman.source() + containerd.source() + path_source("directory", disk / "work/*"));
  headroom.json({"status"});

  for (const pid_t daemon : {docker.pid("dockerd"), podman.pid("podman"), containerd.pid("containerd")})
    ::kill(daemon, SIGSTOP);
  const Json report = headroom.json({"prune", "--free", "100%"}, 3);
  ::kill(podman.pid("podman"), SIGCONT);
  EXPECT_THAT(removed_names(report), ElementsAre(folder));
  EXPECT_THAT(report["warnings"].strings(),
              UnorderedElementsAre(HasSubstr("docker "), HasSubstr("podman "), HasSubstr("containerd ")));
}

}  // namespace
}  // namespace headroom::test
