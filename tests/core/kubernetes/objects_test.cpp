#include <gmock/gmock.h>

#include "base/error.h"
#include "core/kubernetes/ci_pods.h"
#include "core/kubernetes/kubelet.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::UnorderedElementsAre;
using System = CiPod::System;

Pod parse_pod(std::string_view text) { return pod_from(Json::parse(text, "a pod")); }

TEST(Pod, NamesTheImagesOfEverySortOfContainerAndOfVolumes) {
  const Pod pod = parse_pod(R"({"metadata": {"uid": "u-1", "namespace": "ci", "name": "job"},
    "spec": {"initContainers": [{"name": "dind", "image": "docker:dind"}], "containers": [{"name": "run", "image": "app"}],
             "ephemeralContainers": [{"name": "debug", "image": "busybox"}],
             "volumes": [{"emptyDir": {}}, {"image": {"reference": "data:1"}}]},
    "status": {"phase": "Running", "podIPs": [{"ip": "10.0.0.7"}],
               "initContainerStatuses": [{"name": "dind", "containerID": "containerd://aa", "state": {"running": {}}}],
               "containerStatuses": [{"name": "run", "containerID": "containerd://bb", "state": {"terminated": {"exitCode": 3}}}]}})");
  EXPECT_THAT(pod.images, UnorderedElementsAre("docker:dind", "app", "busybox", "data:1"));
  EXPECT_THAT(pod.containers, ElementsAre(Pod::Container{"dind", "aa", true}, Pod::Container{"run", "bb", false, 3},
                                          Pod::Container{"debug"}));
  EXPECT_THAT(pod.addresses, ElementsAre("10.0.0.7"));
  EXPECT_FALSE(pod.liveness);
}

TEST(Pod, MayStandStillForAsLongAsItsStrictestProbeAllows) {
  const auto liveness = [](const std::string& containers, const std::string& statuses = "") {
    return parse_pod(R"({"spec": {"containers": [)" + containers + R"(]}, "status": {"containerStatuses": [)" +
                     statuses + "]}}")
        .liveness;
  };
  EXPECT_EQ(liveness(R"({"livenessProbe": {}})"), 21s);
  EXPECT_EQ(liveness(R"({"livenessProbe": {}}, {"livenessProbe": {"failureThreshold": 1, "timeoutSeconds": 2}})"), 2s);
  const std::string starting = R"({"name": "a", "readinessProbe": {}, "startupProbe": {"periodSeconds": 2}})";
  EXPECT_EQ(liveness(starting), 5s);
  EXPECT_EQ(liveness(starting, R"({"name": "a", "state": {"running": {}}})"), 0s);
  EXPECT_FALSE(liveness(starting, R"({"name": "a", "started": true})"));
}

TEST(Pod, AMirrorHasTheUidOfItsStaticPodAndNeverThatOfAnother) {
  const auto uid_for = [](const std::string& mirrored) {
    return parse_pod(R"({"metadata": {"uid": "1-2", "annotations": {"kubernetes.io/config.mirror": ")" + mirrored +
                     "\"}}}")
        .uid;
  };
  EXPECT_EQ(uid_for("0af3"), "0af3");
  EXPECT_EQ(uid_for("3-4"), "1-2");
}

TEST(CiPods, ArcsRunnersAreJobsAndItsListenersAreNot) {
  Pod pod{.name = "big-x-runner-y",
          .labels = {{"actions.github.com/scale-set-name", "big"},
                     {"actions.github.com/organization", "acme"},
                     {"app.kubernetes.io/component", "runner-scale-set-listener"}}};
  EXPECT_FALSE(as_ci_pod(pod, {}));
  pod.labels["app.kubernetes.io/component"] = "runner";
  EXPECT_EQ(as_ci_pod(pod, {}), (CiPod{System::arc, "acme", "acme/big", pod.name}));
  pod.labels["actions.github.com/repository"] = "web";
  EXPECT_EQ(as_ci_pod(pod, {}), (CiPod{System::arc, "acme/web", "acme/web/big", pod.name}));
}

TEST(CiPods, GitLabsHaveTheWholePathOfTheirProject) {
  const std::string url = "https://git.example.com/acme/team/web/-/jobs/7";
  Pod pod{.annotations = {{"job.runner.gitlab.com/id", "7"},
                          {"job.runner.gitlab.com/url", url},
                          {"job.runner.gitlab.com/name", "build"},
                          {"job.runner.gitlab.com/ref", "main"},
                          {"project.runner.gitlab.com/id", "12"}}};
  EXPECT_EQ(as_ci_pod(pod, {}), (CiPod{System::gitlab, "acme/team/web", "acme/team/web/build", "7", "main", url}));
  pod.annotations["job.runner.gitlab.com/url"] = "/-/jobs/7";
  EXPECT_EQ(as_ci_pod(pod, {}).value().project, "gitlab-project-12");
}

TEST(CiPods, BuildkitesAreOfTheirPipeline) {
  const std::string url = "https://buildkite.com/acme/web/builds/4";
  Pod pod{.labels = {{"buildkite.com/job-uuid", "j"}},
          .annotations = {{"buildkite.com/build-url", url}, {"buildkite.com/build-branch", "fix"}}};
  EXPECT_EQ(as_ci_pod(pod, {}), (CiPod{System::buildkite, "web", "web", "j", "fix", url}));
  pod.annotations["buildkite.com/pipeline-slug"] = "api";
  EXPECT_EQ(as_ci_pod(pod, {}).value().project, "web");
  pod.annotations.erase("buildkite.com/build-url");
  EXPECT_EQ(as_ci_pod(pod, {}).value().project, "api");
}

TEST(CiPods, OneThatAddsTheMarksOfAnotherSystemHasNoProject) {
  const Pod pod{.name = "p",
                .labels = {{"buildkite.com/job-uuid", "j"}},
                .annotations = {{"buildkite.com/pipeline-slug", "own"},
                                {"job.runner.gitlab.com/id", "1"},
                                {"job.runner.gitlab.com/url", "https://acme.buildkite.com/web/-/jobs/1"}}};
  EXPECT_EQ(as_ci_pod(pod, {}), (CiPod{System::buildkite, "", "unknown", "p"}));
}

TEST(CiPods, CountOnlyInTheNamespacesOfJobs) {
  const Pod pod{.name_space = "ci-web", .labels = {{"buildkite.com/job-uuid", "j"}}};
  EXPECT_TRUE(as_ci_pod(pod, {.job_namespaces = {"other", "ci-*"}}));
  EXPECT_FALSE(as_ci_pod(pod, {.job_namespaces = {"ci"}}));
  EXPECT_FALSE(as_ci_pod({}, {}));
}

constexpr Space kDisk{{100'000'000'000}, 1'000'000};

KubeletSettings settings_of(const std::string& members) {
  return KubeletSettings::from(Json::parse(R"({"kubeletconfig": {)" + members + "}}", "configz"));
}

TEST(KubeletSettings, OneDiskForBothHasTheHigherThreshold) {
  const KubeletSettings usual = KubeletSettings::defaults(false);
  EXPECT_EQ(usual.lines(kDisk, true, true), (KubeletLines{{{15'000'000'000}, 50'000}, {16'000'000'000}}));
  EXPECT_EQ(usual.lines(kDisk, true, false), (KubeletLines{{{10'000'000'000}, 50'000}}));
  EXPECT_EQ(KubeletSettings::defaults(true).lines(kDisk, true, true).eviction, (Space{{5'000'000'000}}));
}

TEST(KubeletSettings, AreReadAsTheKubeletMeansThem) {
  const KubeletSettings settings = settings_of(R"("imageGCHighThresholdPercent": 100,
      "evictionHard": {"memory.available": "100Mi", "nodefs.available": "500M", "nodefs.inodesFree": "2.5%",
                       "imagefs.available": "100%", "imagefs.inodesFree": "1e3"},
      "evictionSoft": {"nodefs.available": "1.5Gi"})");
  EXPECT_EQ(settings.lines(kDisk, true, false), (KubeletLines{{mib(1536), 25'000}}));
  EXPECT_EQ(settings.lines(kDisk, false, true), (KubeletLines{{{}, 1000}}));
  EXPECT_EQ(settings_of(R"("evictionHard": {"nodefs.available": "500M"})").lines(kDisk, true, false).eviction.bytes,
            Bytes{500'000'000});
}

TEST(KubeletSettings, NonsenseIsNotTakenForNoThreshold) {
  EXPECT_THROW(KubeletSettings::from(Json::object({})), Error);
  for (const std::string value : {"", "lots", "-1", "101%", "5 GB", "nan", "1e30"})
    EXPECT_THROW(settings_of(R"("evictionHard": {"nodefs.available": ")" + value + "\"}"), Error) << value;
}

}  // namespace
}  // namespace headroom
