#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "base/socket.h"
#include "core/host/configuration.h"
#include "core/inventory/measure.h"
#include "core/sources/kubernetes/images.h"
#include "core/sources/kubernetes/pod_data.h"
#include "oci/digest.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kManifest = Digest::of("manifest").string();
const std::string kConfiguration = Digest::of("configuration").string();

/// A node with one image of the kubelet's, whose pods were listed an hour ago.
struct Holding : testing::Test {
  std::string hold() {
    Survey survey{.containers = containers};
    survey.listing.items = {
        {.id = "k8s.io/" + kManifest, .names = {"docker.io/library/app:latest", kConfiguration}},
        {.id = "default/" + kManifest, .names = {"docker.io/library/app:latest"}},
    };
    hold_images(node, reported, survey);
    warnings = survey.warnings;
    EXPECT_FALSE(survey.listing.items[1].hold);
    return survey.listing.items[0].hold.value_or(Hold{}).reason;
  }

  void make_folder(const std::string& uid, Duration age) {
    node.pods[uid] = {.pod = {.uid = uid}, .folder_changed = wall_time() - age};
  }

  NodeContents node;
  NodePods reported{.listed = wall_time() - 1h};
  std::vector<ContainerFacts> containers;
  std::vector<std::string> warnings;
};

TEST_F(Holding, APendingPodKeepsItsImageHoweverItNamesIt) {
  for (const std::string& name :
       std::vector<std::string>{"app", "app:latest", "docker.io/library/app", "app@" + kManifest,
                                "app:old@" + kManifest, kConfiguration, kConfiguration.substr(7)}) {
    reported.by_uid["u"] = {.name_space = "ci", .name = "job", .images = {name}};
    EXPECT_EQ(hold(), "named by pod ci/job") << name;
  }
  reported.by_uid["u"].images = {"app:2", "example.com/app", "*", "app:latest@" + kConfiguration};
  EXPECT_EQ(hold(), "");
}

TEST_F(Holding, AllStayUntilThePodsHaveBeenListed) {
  reported = {.problem = "no answer"};
  EXPECT_THAT(hold(), HasSubstr("has not reported"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no answer")));
}

TEST_F(Holding, AnOutageStopsNothingUntilTheKubeletHasAPodThatIsNotKnown) {
  reported.problem = "no answer";
  reported.by_uid["known"] = {};
  reported.deleted = {"ending"};
  make_folder("known", 1s);
  make_folder("ending", 1s);
  make_folder("orphan", 2h);
  EXPECT_EQ(hold(), "");
  EXPECT_THAT(warnings, IsEmpty());
  make_folder("new", 1s);
  EXPECT_THAT(hold(), HasSubstr("has not reported"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no answer")));
}

TEST_F(Holding, AWatchThatStallsUnnoticedIsFoundOut) {
  make_folder("new", 1min);
  EXPECT_THAT(hold(), HasSubstr("has not reported"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("the pod new")));
}

TEST_F(Holding, TheListOfAnotherNodeIsFoundOutButAStaticPodNeedsNone) {
  const ContainerdHolder container{.name = "c"};
  make_folder("old", 2h);
  node.pods["old"].containers = {&container};
  containers = {{.id = "c", .running = true}};
  EXPECT_THAT(hold(), HasSubstr("has not reported"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("the node's name")));
  node.pods["old"].pod.annotations["kubernetes.io/config.source"] = "file";
  EXPECT_EQ(hold(), "");
}

/// As a protobuf Any, of less than 16 KiB.
std::string stored(const std::string& json) {
  return std::string{'\x12', static_cast<char>(json.size() % 128 + 128), static_cast<char>(json.size() / 128)} + json;
}

TEST(PodData, IsAllThatAPodWroteAndNothingThatItPointsTo) {
  const Scratch disk;
  const std::string megabyte = noise(mib(1), 1);
  const Path volumes = disk / "kubelet/pods/u-1/volumes";
  for (const Path& file : {volumes / "kubernetes.io~empty-dir/work/file", disk / "logs/ci_job_u-1/run/0.log",
                           disk / "runtime/io.containerd.grpc.v1.cri/containers/c/volumes/v/layer",
                           volumes / "kubernetes.io~nfs/shared/file", disk / "elsewhere/file"})
    put(file, megabyte);
  fs::create_symlink(disk / "elsewhere", volumes / "kubernetes.io~empty-dir/work/link");
  fs::create_symlink(disk / "elsewhere", volumes / "kubernetes.io~configmap");

  const std::string sandbox = fmt::format(
      R"({{"Metadata": {{"Config": {{"metadata": {{"uid": "u-1", "namespace": "ci", "name": "job"}},
          "log_directory": "{}/ci_job_u-1", "annotations": {{"job.runner.gitlab.com/id": "7",
          "job.runner.gitlab.com/url": "https://example.com/acme/web/-/jobs/7"}}}}}}}})",
      (disk / "logs").native());
  const std::vector<ContainerdHolder> holders{{.name_space = "k8s.io", .name = "s", .cri_sandbox = stored(sandbox)},
                                              {.name_space = "k8s.io", .name = "damaged", .cri_sandbox = stored("{")},
                                              {.kind = ContainerdHolder::Kind::container,
                                               .name_space = "k8s.io",
                                               .name = "c",
                                               .labels = {{"io.kubernetes.pod.uid", "u-1"},
                                                          {"io.kubernetes.pod.namespace", "ci"},
                                                          {"io.kubernetes.pod.name", "job"},
                                                          {"buildkite.com/job-uuid", "from its image"}}}};
  const Folder kubelet = Folder::open(disk / "kubelet").value();
  const NodeContents node = read_node(kubelet, holders);
  Survey survey{.containers = {{.id = "c"}}};
  add_pod_data({kubelet, Folder::open(disk / "runtime").value(), node.logs}, node, {}, {}, survey);

  ASSERT_EQ(survey.listing.items.size(), 1U);
  const Item& pod = survey.listing.items[0];
  EXPECT_EQ(pod.name(), "ci/job");
  EXPECT_TRUE(pod.hold);
  EXPECT_EQ(survey.containers[0].project, "acme/web");
  const Filesystem filesystem = filesystem_at(disk.path());
  Bytes size;
  for (const std::size_t layer : pod.layers)
    size += measure({{&survey.listing.layers[layer], &filesystem}})[0].size.bytes;
  EXPECT_GE(size, mib(3));
  EXPECT_LT(size, mib(3) + kib(200));
}

TEST(Discovery, ANodeTakesThePlaceOfTheContainerdThatRunsItsPods) {
  const Scratch root;
  const auto found = [&] {
    std::vector<std::string> sources;
    for (const SourceConfig& source : discover_engines({root.path()}))
      sources.push_back(fmt::format("{} {}", source.kind->name,
                                    source.socket.parent_path().lexically_relative(root.path()).native()));
    return sources;
  };
  for (const char* folder : {"run/containerd", "run/k3s/containerd"}) {
    fs::create_directories(root / folder);
    listen_unix(root / folder / "containerd.sock");
  }
  fs::create_directories(root / "var/lib/kubelet/pods");
  EXPECT_THAT(found(), ElementsAre("containerd run/containerd", "containerd run/k3s/containerd"));
  fs::create_directories(root / "run/containerd/io.containerd.runtime.v2.task/k8s.io");
  EXPECT_THAT(found(), ElementsAre("containerd run/k3s/containerd", "kubernetes run/containerd"));
  fs::create_directories(root / "run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io");
  EXPECT_THAT(found(), ElementsAre("containerd run/containerd", "kubernetes run/k3s/containerd"));
}

TEST(SourceConfig, MistakesAboutANodeAreRefused) {
  const auto refused_for = [](const std::string& text, const char* cause) {
    EXPECT_THAT([&] { parse_config(text, "config.toml"); }, testing::ThrowsMessage<Error>(HasSubstr(cause)));
  };
  refused_for("[[source]]\nkind = 'containerd'\n[[source]]\nkind = 'kubernetes'", "both have");
  refused_for("[[source]]\nkind = 'kubernetes'\nprune_kubernetes = true", "prune_kubernetes");
  for (const std::string url : {"http://10.0.0.1:8080", "http://127.0.0.1:1@example.com", "10.0.0.1"})
    refused_for("[kubernetes]\napi = '" + url + "'", "not an https URL");
}

TEST(KubeletLines, ShortenWhatIsAvailableForAsLongAsTheyAreDrawn) {
  const Scratch folder;
  Filesystem filesystem = filesystem_at(folder.path());
  const Bytes line = filesystem.size.bytes + gib(1);
  {
    const auto drawn = draw_kubelet_lines({{filesystem.id, {{line}}}});
    Filesystem by_mount{.mount = filesystem.mount, .place = filesystem.place};
    by_mount.refresh();
    EXPECT_EQ(by_mount.available.bytes, Bytes{});
    EXPECT_GE(by_mount.overdrawn.bytes, gib(1));
    EXPECT_EQ(kubelet_lines_at(folder.path()).eviction.bytes, line);
  }
  filesystem.refresh();
  EXPECT_GT(filesystem.available.bytes, Bytes{});
}

}  // namespace
}  // namespace headroom::test
