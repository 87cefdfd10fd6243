#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/sources/containerd/source.h"
#include "core/sources/docker/source.h"
#include "core/sources/podman/source.h"
#include "tests/support/program.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class EngineHolds : public testing::Test {
 protected:
  std::string publish(const std::string& name, std::uint64_t seed) const {
    return push(runnable_image(mib(1), seed), registry.host() + "/" + name);
  }

  void configure(const std::string& more) { headroom.configure("min_age = 0\n" + more); }
  std::string kept(const std::string& name) const { return item_named(headroom.json({"du"}), name)["kept"].string(); }

  /// The report of a prune of all that may go. Any client that headroom runs leads to `engine`.
  Json prune_all(const LabDaemon& engine) const {
    const ProcessResult result =
        run_process(engine.aimed_here(headroom.invocation({"--json", "prune", "--free", "100%"})));
    EXPECT_NE(result.out, "") << result.err;
    return Json::parse(result.out, "the report");
  }

  /// Why a prune of all that may go was refused.
  std::string refusal(const LabDaemon& engine) const {
    const ProcessResult result = run_process(engine.aimed_here(headroom.invocation({"prune", "--free", "100%"})));
    EXPECT_THAT(result.err, HasSubstr("nothing was removed"));
    return result.err;
  }

  /// A folder that `scratch_source` would remove.
  std::string idle_folder(const std::string& name) const {
    put(disk / "work" / name / "file", noise(kib(64), 1));
    make_old(disk / "work" / name);
    return disk / "work" / name;
  }
  std::string scratch_source() const { return path_source("directory", disk / "work/*"); }

  LoopFilesystem disk{"ext4-in-memory", mib(200)};
  LabRegistry registry;
  Scratch scratch;
  Headroom headroom;
};

std::string source_without_socket(const Path& root) {
  return fmt::format("[[source]]\nkind = \"podman\"\nroot = \"{}\"\n", root.native());
}

std::vector<std::string> containers_of(Source&& source) {
  std::vector<std::string> states;
  for (const ContainerFacts& container : source.survey(Purpose::account).containers)
    states.push_back(container.name + (container.running ? " runs" : " rests"));
  return states;
}

std::vector<std::string> repositories_of(Source&& source, const std::string& name) {
  for (const Item& item : source.survey(Purpose::account).listing.items) {
    if (std::ranges::count(item.names, name) > 0) return item.repositories;
  }
  return {"no image is called " + name};
}

class PodmanHolds : public EngineHolds, public testing::WithParamInterface<PodmanRelease> {
 protected:
  void SetUp() override {
    if (GetParam() == PodmanRelease::current && !lab_has("podman5")) GTEST_SKIP() << "Podman 5 could not be had";
    podman.emplace(GetParam(), disk / "podman");
  }

  std::optional<LabPodman> podman;
};

INSTANTIATE_TEST_SUITE_P(Releases, PodmanHolds, testing::Values(PodmanRelease::debian, PodmanRelease::current),
                         [](const auto& each) { return each.param == PodmanRelease::debian ? "debian" : "current"; });

TEST_P(PodmanHolds, ManifestListGoesWithoutItsImages) {
  const std::string member = publish("member:1", 1);
  podman->run({"pull", member});
  headroom.json({"pin", member});
  for (const std::string& source : {podman->source(), source_without_socket(podman->root())}) {
    podman->run({"manifest", "create", "list", "containers-storage:" + member});
    podman->run({"tag", "list", "list:2"});
    configure("prune_unpushed = [\"localhost/list\"]\n" + source);

    EXPECT_THAT(removed_names(prune_all(*podman)), ElementsAre(HasSubstr("localhost/list")));
    ASSERT_EQ(podman->run({"images", "--format", "{{.Repository}}:{{.Tag}}"}), member + "\n");
  }
}

TEST_P(PodmanHolds, FoldersThatStoppedContainersMountStay) {
  const std::string image = publish("app:1", 1);
  podman->run({"run", "--name=ended", "--volume", idle_folder("ended") + ":/work", image, "/bin/busybox", "true"});
  podman->run({"create", "--name=new", "--volume", idle_folder("bound") + "/file:/a", "--volume",
               idle_folder("overlaid") + ":/b:O", image, "/bin/busybox"});
  podman->run({"create", "--name=bare", "--rootfs", idle_folder("root"), "/bin/busybox"});
  podman->run({"run", "--name=web", "--detach", image, "/bin/busybox", "sleep", "600"});
  EXPECT_THAT(containers_of(PodmanSource{{.root = podman->root()}}),
              UnorderedElementsAre("ended rests", "new rests", "bare rests", "web runs"));

  const std::string unused = idle_folder("unused");
  configure(podman->source() + scratch_source());
  EXPECT_THAT(removed_names(prune_all(*podman)), ElementsAre(unused));
}

TEST_P(PodmanHolds, NothingGoesWithoutTheDatabaseThatSaysWhatIsMounted) {
  podman->run({"create", publish("app:1", 1), "/bin/busybox"});
  podman->run({"pull", publish("unused:1", 2)});
  configure(podman->source());
  const Path database = podman->root() / (GetParam() == PodmanRelease::debian ? "libpod/bolt_state.db" : "db.sql");
  std::filesystem::rename(database, disk / "elsewhere");
  EXPECT_THAT(headroom.json({"du"})["warnings"].strings(), ElementsAre(HasSubstr("static_dir")));
  put(database, noise(kib(64), 1));
  EXPECT_THAT(headroom.json({"du"})["warnings"].strings(), ElementsAre(HasSubstr(database.native())));
}

TEST_P(PodmanHolds, MountedImagesStay) {
  const std::string app = publish("app:1", 1);
  const std::string unused = publish("unused:1", 2);
  podman->run({"pull", unused, publish("team/data:latest", 3), publish("moved:1", 4)});
  podman->run({"create", "--mount=type=image,src=data,dst=/data", app, "/bin/busybox"});
  podman->run({"run", "--detach", "--mount=type=image,src=moved:1,dst=/data", app, "/bin/busybox", "sleep", "600"});
  podman->run({"pull", publish("moved:1", 5)});
  configure(podman->source());
  EXPECT_THAT(removed_names(prune_all(*podman)), ElementsAre(unused));
}

TEST_P(PodmanHolds, RepositoriesAreThoseOfAPulledImagesNames) {
  podman->run({"pull", publish("app:1", 1)});
  podman->run({"tag", registry.host() + "/app:1", "alias"});
  podman->run({"build", "--tag=registry.invalid/built:1", write_context(scratch / "context", "scratch", kib(1), 2)});
  EXPECT_THAT(repositories_of(PodmanSource{{.root = podman->root()}}, "localhost/alias:latest"),
              ElementsAre(registry.host() + "/app"));
  EXPECT_THAT(repositories_of(PodmanSource{{.root = podman->root()}}, "registry.invalid/built:1"), IsEmpty());
}

class PodmanFolderHolds : public EngineHolds {
 protected:
  void SetUp() override {
    if (!lab_has("podman5")) GTEST_SKIP() << "Podman 5 could not be had";
    podman.emplace(PodmanRelease::current, disk / "podman");
  }

  std::optional<LabPodman> podman;
};

TEST_F(PodmanFolderHolds, TransientContainerHoldsItsImageAndFolders) {
  const std::string used = publish("used:1", 1);
  podman->run({"pull", used});
  podman->run({"--transient-store", "create", "--volume", idle_folder("bound") + ":/work", used, "/bin/busybox"});
  for (const std::string& source : {podman->source(), source_without_socket(podman->root())}) {
    const std::string unused = publish("unused:1", 2);
    podman->run({"pull", unused});
    configure(source + scratch_source());
    ASSERT_THAT(removed_names(prune_all(*podman)), ElementsAre(unused));
  }
}

TEST_F(PodmanFolderHolds, NothingGoesWhileTransientContainersCannotBeFound) {
  const std::string used = publish("used:1", 1);
  podman->run({"--transient-store", "create", used, "/bin/busybox"});
  configure(source_without_socket(podman->root()));
  Invocation without_podman = headroom.invocation({"--json", "du"});
  without_podman.environment["PATH"] = scratch.path();

  const Json du = Json::parse(run_process(without_podman).out, "the report");
  EXPECT_THAT(du["warnings"].strings(), ElementsAre(HasSubstr("transient containers")));
  EXPECT_THAT(item_named(du, used)["kept"].string(), HasSubstr("cannot be read"));
}

TEST_F(PodmanFolderHolds, FolderThatACrashedContainerLeftHoldsNothing) {
  const std::string unused = publish("unused:1", 1);
  podman->run({"pull", unused});
  put(podman->root() / "overlay-containers" / std::string(64, 'a') / "userdata/ctr.log", "");
  configure(podman->source());
  EXPECT_THAT(removed_names(prune_all(*podman)), ElementsAre(unused));
}

TEST_F(PodmanFolderHolds, NeitherHalfOfAStoreWithAnImagestoreIsPruned) {
  podman->run({"pull", publish("earlier:1", 1)});
  podman->run({"--imagestore", disk / "images", "create", publish("used:1", 2), "/bin/busybox"});
  for (const Path& root : {podman->root(), disk / "images"}) {
    configure(source_without_socket(root));
    EXPECT_THAT(refusal(*podman), HasSubstr("imagestore"));
  }
}

class DockerImageHolds : public EngineHolds, public testing::WithParamInterface<DockerStore> {
 protected:
  void SetUp() override {
    if (!lab_has("sid")) GTEST_SKIP() << "today's Docker could not be had";
    docker.emplace(GetParam(), disk.path());
  }

  std::string pull(const std::string& name, std::uint64_t seed) const {
    std::string image = publish(name, seed);
    docker->run({"pull", image});
    return image;
  }

  std::optional<LabDocker> docker;
};

INSTANTIATE_TEST_SUITE_P(Stores, DockerImageHolds,
                         testing::Values(DockerStore::current_classic, DockerStore::current_containerd),
                         [](const auto& each) { return name_of(each.param); });

TEST_P(DockerImageHolds, MountedImageStaysAlthoughItsNameMovesOn) {
  const std::string app = pull("app:1", 1);
  const std::string data = pull("data:1", 2);
  docker->run({"tag", data, "moved"});
  docker->run({"create", "--network=none", "--mount=type=image,src=moved,dst=/data", app, "/bin/busybox"});
  const std::string unused = pull("unused:1", 3);
  docker->run({"tag", unused, "moved"});
  configure(docker->source());

  EXPECT_THAT(kept(data), HasSubstr("used by container"));
  EXPECT_THAT(removed_names(prune_all(*docker)), ElementsAre(unused));
}

TEST_P(DockerImageHolds, ImageThatIsMountedAfterTheScanStays) {
  const std::string app = pull("app:1", 1);
  const std::string data = pull("data:1", 2);
  DockerSource source{{.socket = docker->socket()}};
  const std::vector<Item> items = source.survey(Purpose::decide).listing.items;
  docker->run(
      {"create", "--name=web", "--network=none", "--mount=type=image,dst=/data,src=" + data, app, "/bin/busybox"});

  const auto item = std::ranges::find(items, data, &Item::name);
  ASSERT_NE(item, items.end());
  EXPECT_EQ(source.remove(*item).left, "container web came to use it");
}

TEST_P(DockerImageHolds, RepositoriesAreWhereAnImageWasPulledFromOrPushedTo) {
  const std::string host = registry.host();
  const std::string image = pull("pulled:1", 1);
  docker->run({"tag", image, "registry.invalid/tagged:1"});
  docker->run({"tag", image, host + "/team/pushed:1"});
  docker->run({"push", host + "/team/pushed:1"});
  docker->run({"build", "--push", "--tag", host + "/built:1", "--tag", host + "/twin:1",
               write_context(scratch / "context", "scratch", kib(1), 2)});

  const SourceConfig config{.socket = docker->socket()};
  EXPECT_THAT(repositories_of(DockerSource{config}, image),
              UnorderedElementsAre(host + "/pulled", host + "/team/pushed"));
  EXPECT_THAT(repositories_of(DockerSource{config}, host + "/built:1"),
              UnorderedElementsAre(host + "/built", host + "/twin"));
}

/// The containerd 2 of today's Docker, in a namespace that is not Docker's.
class ContainerdHolds : public EngineHolds {
 protected:
  void SetUp() override {
    if (!lab_has("sid")) GTEST_SKIP() << "containerd 2 could not be had";
    docker.emplace(DockerStore::current_containerd, disk.path());
    configure(source());
  }

  std::string source() const {
    return fmt::format("[[source]]\nkind = \"containerd\"\nhost = \"{}/containerd.sock\"\n", docker->folder().native());
  }
  std::string ctr(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), "ctr");
    return output_of(docker->aimed_here({arguments}));
  }
  std::string pull(const std::string& name, std::uint64_t seed) const {
    std::string image = publish(name, seed);
    ctr({"images", "pull", "--plain-http", image});
    return image;
  }

  /// containerd does from 2.2. An older one collects at once what only such a reference keeps.
  bool follows_back_references() const {
    const std::string versions = ctr({"version"});
    return !testing::Value(versions.substr(versions.find("Server:")),
                           testing::ContainsRegex("Version: +v?2\\.[01]\\."));
  }

  std::optional<LabDocker> docker;
};

TEST_F(ContainerdHolds, ImageStaysWhileItsRemovalWouldTakeAHeldOneAlong) {
  const std::string expired = "containerd.io/gc.expire=2020-01-01T00:00:00Z";
  const std::string keeper = pull("keeper:1", 1);
  const std::string named = pull("named:1", 2);
  ctr({"images", "label", keeper, "containerd.io/gc.ref.image.0=" + named});
  ctr({"images", "label", named, expired});
  headroom.json({"pin", named});
  EXPECT_THAT(removed_names(prune_all(*docker)), IsEmpty());
  if (!follows_back_references()) return;

  const std::string owner = pull("owner:1", 3);
  const std::string attached = pull("attached:1", 4);
  ctr({"images", "label", attached, "containerd.io/gc.bref.image=" + owner, expired});
  headroom.json({"pin", attached});
  EXPECT_THAT(removed_names(prune_all(*docker)), IsEmpty());

  headroom.json({"unpin", attached});
  EXPECT_THAT(removed_names(prune_all(*docker)), ElementsAre(attached, owner));
}

TEST_F(ContainerdHolds, ImageThatAContainersLabelNamesStays) {
  const std::string data = pull("data:1", 1);
  ctr({"containers", "create", "--label=containerd.io/gc.ref.image=" + data, pull("app:1", 2), "web", "/bin/busybox"});
  EXPECT_THAT(kept(data), HasSubstr("keeps it for web"));
}

TEST_F(ContainerdHolds, PlanFollowsBackReferences) {
  const std::string image = pull("image:1", 1);
  const std::string app = pull("app:1", 2);
  ctr({"containers", "create", app, "web", "/bin/busybox"});
  const std::string content = noise(mib(8), 3);
  const std::string blob = Digest::of(content).string();
  const Digest shared = noise_layer(mib(1), 1).blob.descriptor.digest;
  ctr({"content", "label", shared.string(), "containerd.io/gc.bref.container=web"});
  // containerd collects when it pleases. It takes the blob if that has no label yet, or if it does not know the label.
  const auto add_blob = [&] {
    const std::string script = R"(ctr content ingest --expected-digest "$0" blob <"$1"
                                  ctr content label "$0" "containerd.io/gc.bref.image=$2" || true)";
    output_of(docker->aimed_here({{"sh", "-c", script, blob, put(scratch / "blob", content), image}}));
  };
  const auto has_blob = [&] { return ctr({"content", "ls"}).find("gc.bref.image") != std::string::npos; };
  Json plan;
  ASSERT_TRUE(eventually([&] {
    add_blob();
    plan = Json::parse(
        run_process(docker->aimed_here(headroom.invocation({"--json", "prune", "--dry-run", "--free", "100%"}))).out,
        "the plan");
    return has_blob();
  }));
  EXPECT_NEAR(plan["planned_bytes"].number(), mib(9).real(), kib(300).real()) << "its snapshot, and the blob";

  EXPECT_THAT(removed_names(prune_all(*docker)), ElementsAre(image));
  EXPECT_FALSE(has_blob());
  // An older containerd also frees the layer that only the container's back reference keeps.
  EXPECT_EQ(ctr({"content", "ls"}).find(shared.string()) != std::string::npos, follows_back_references());
}

TEST_F(ContainerdHolds, NothingGoesWhileAnotherSnapshotterIsInUse) {
  const std::string name = publish("app:1", 1);
  ctr({"images", "pull", "--plain-http", "--local", "--snapshotter=native", name});
  ctr({"containers", "create", "--snapshotter=native", name, "web", "/bin/busybox"});
  ctr({"images", "tag", name, registry.host() + "/app:old"});
  pull("app:1", 2);

  EXPECT_THAT(refusal(*docker), HasSubstr("\"native\""));
}

TEST_F(ContainerdHolds, FoldersThatStoppedContainersMountStay) {
  const std::string image = pull("app:1", 1);
  const auto bind = [&](const char* name) {
    return "--mount=type=bind,dst=/work,options=rbind,src=" + idle_folder(name);
  };
  ctr({"run", "--null-io", bind("ended"), image, "ended", "/bin/busybox", "true"});
  ctr({"containers", "create", bind("bound"), image, "new", "/bin/busybox"});
  ctr({"containers", "create", "--rootfs", idle_folder("root"), "bare", "/bin/busybox"});
  ctr({"run", "--null-io", "--detach", image, "web", "/bin/busybox", "sleep", "600"});
  EXPECT_THAT(containers_of(ContainerdSource{{.socket = docker->folder() / "containerd.sock"}}),
              UnorderedElementsAre("ended rests", "new rests", "bare rests", "web runs"));
  ctr({"tasks", "delete", "--force", "web"});

  const std::string unused = idle_folder("unused");
  configure(source() + scratch_source());
  EXPECT_THAT(removed_names(prune_all(*docker)), ElementsAre(unused));
}

TEST_F(ContainerdHolds, RepositoryHasAPortOnlyWhereTheNamesAgreeOnOne) {
  const SourceConfig config{.socket = docker->folder() / "containerd.sock"};
  const std::string image = pull("app:1", 1);
  ctr({"images", "tag", image, "127.0.0.1:1/other:1"});
  EXPECT_THAT(repositories_of(ContainerdSource{config}, image), ElementsAre(registry.host() + "/app"));
  ctr({"images", "tag", image, "127.0.0.1:1/app:1"});
  EXPECT_THAT(repositories_of(ContainerdSource{config}, image), ElementsAre("127.0.0.1/app"));
}

/// Docker 26 does not tell its namespace, and today's does.
class DockerNamespace : public DockerImageHolds {};

INSTANTIATE_TEST_SUITE_P(Stores, DockerNamespace,
                         testing::Values(DockerStore::containerd, DockerStore::current_containerd),
                         [](const auto& each) { return name_of(each.param); });

TEST_P(DockerNamespace, ImagesAreDockersAloneWhateverItIsCalled) {
  const std::string containerd =
      fmt::format("[[source]]\nkind = \"containerd\"\nhost = \"{}/containerd.sock\"\n", docker->folder().native());
  const auto restart_in = [&](const char* name_space) {
    put(docker->folder() / "daemon.json",
        fmt::format(R"({{"features": {{"containerd-snapshotter": true}}, "containerd-namespace": "{}"}})", name_space));
    docker->restart();
  };
  const auto sources_and_names = [&] {
    std::vector<std::string> all;
    for (const Json& item : headroom.json({"du"})["items"].elements())
      all.push_back(Path{item["source"].string()}.stem().native() + " " + item["name"].string());
    return all;
  };
  pull("earlier:1", 1);
  configure(docker->source() + containerd);

  restart_in("ci");
  const std::string image = pull("app:1", 2);
  EXPECT_THAT(sources_and_names(), ElementsAre("docker " + image));

  docker->run({"create", "--network=none", image, "/bin/busybox"});
  restart_in("other");
  EXPECT_THAT(sources_and_names(), IsEmpty()) << "no engine runs in the namespace, but a container needs the image";
}

}  // namespace
}  // namespace headroom::test
