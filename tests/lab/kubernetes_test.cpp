#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "base/text.h"
#include "os/freezer.h"
#include "tests/support/job_pods.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string kTaint = "headroom/no-room";
const std::string kNamespace = PublishedChart::kNamespace;
/// The end of a script that stays until it is told to go.
const std::string kStay = "\ntouch ready; until [ -e end ]; do sleep 0.2; done";
/// Builds in a pod that has Docker, with what comes before the command in $run. Each new run of the step gives a new
/// /id.
const std::string kBuild = R"(
  until docker version >/dev/null 2>&1; do sleep 0.2; done
  mkdir context; cp /bin/busybox context/
  printf '%s\n' 'FROM scratch' 'COPY busybox /bin/sh' \
    "RUN head -c ${mib:-1}m /dev/urandom >/data; cat /proc/sys/kernel/random/uuid >/id" >context/Dockerfile
  $run docker buildx build --network none --tag app context
  docker run --rm --network none app /bin/sh -c 'cat /id' >id)";

/// Rights and requests alike, as "VERB GROUP/RESOURCE".
using Rights = std::set<std::string>;

std::string right(const std::string& verb, const std::string& group, const std::string& resource,
                  const std::string& subresource = {}) {
  return fmt::format("{} {}/{}{}{}", verb, group, resource, subresource.empty() ? "" : "/", subresource);
}

/// A cluster takes long to start, so one test goes through all of these chapters.
class OnKubernetes : public testing::Test {
 protected:
  void TearDown() override {
    if (HasFailure()) fmt::print("The agent's log:\n{}\n", chart_.log());
  }

  void lint_and_render_each_mode() const {
    for (const char* values : {"watchOnly=true", "brake=false,taint=false,kubeletProxy=true", "runtime=k3s",
                               "cache.enabled=true,prometheus.podMonitor=true,prometheus.rules=true"}) {
      cluster_.helm({"lint", "--strict", PublishedChart::archive(), "--set=image.repository=a/b", "--set", values});
    }
    const auto render = [&](const std::string& values) {
      return cluster_.helm({"template", PublishedChart::archive(), "--set=image.repository=a/b", "--set", values});
    };
    EXPECT_THAT(render("runtime=k3s,config.min_age=1h,prometheus.rules=true"),
                AllOf(HasSubstr("unix:///run/k3s/containerd/containerd.sock"), Not(HasSubstr("/var/lib/containerd")),
                      HasSubstr("min_age = \"1h\""), HasSubstr("alert: HeadroomAgentDown")));
    const std::string watching = render("watchOnly=true");
    EXPECT_THAT(watching.substr(watching.find("kind: Job")),
                AllOf(HasSubstr("hook: pre-delete,pre-rollback\n"), Not(HasSubstr(R"({"operator":"Exists"})"))));
    EXPECT_THAT([&] { render("watchonly=true"); }, testing::ThrowsMessage<std::exception>(HasSubstr("'watchonly'")));
  }

  void install_with_cache() const {
    chart_.install({"cache.enabled=true", "cache.mirrors={" + registry_.host() + "}"});
  }

  /// Each place gets more than 2% of the disk, but for the logs, which the kubelet rotates at 10 MiB.
  void account_for_every_place() const {
    const std::string write = "dd if=/dev/zero bs=1M count=48 of=";
    const RunningPod web{cluster_,
                         JobPod{"web", docker_.name, "mib=24" + kBuild + kStay}.of_arc("acme/web").with_docker()};
    const Published api_image = publish("api", make_image({shell_layer(), noise_layer(mib(24), 1)}));
    const std::string log = "yes $(printf %01000d 0) | head -c 8m; ";
    const RunningPod api{cluster_,
                         JobPod{"api", api_image.name, log + write + "/tmp/a; " + write + "/work/a" + kStay}.of_gitlab(
                             "acme/group/api")};
    const Published docs_image =
        publish("docs", make_image({shell_layer(), noise_layer(mib(24), 2)}, Platform::native(),
                                   Json::parse(R"({"Volumes": {"/data": {}}})", "settings")));
    const RunningPod docs{cluster_, JobPod{"docs", docs_image.name, write + "/data/a" + kStay}.of_buildkite("docs")};
    for (const RunningPod* pod : {&web, &api, &docs}) pod->await_file("ready");
    disk_.used();

    const std::vector<Json> filesystems = chart_.json({"status"})["filesystems"].elements();
    ASSERT_EQ(filesystems.size(), 1);
    EXPECT_LT(std::abs(filesystems[0]["unaccounted"].number()), filesystems[0]["used"].number() * 0.02)
        << filesystems[0].pretty();
    std::map<std::string, double> figures;
    for (const Json& project : chart_.json({"du", "--by", "project"})["projects"].elements())
      figures[project["name"].string()] = project["bytes"].number();
    for (const auto& [project, truth] : {std::pair{"acme/web", measure(web) + docker_.own_blob},
                                         {"acme/group/api", measure(api) + api_image.own_blob},
                                         {"docs", measure(docs) + docs_image.own_blob}}) {
      fmt::print("{}: headroom says {:.0f} bytes, and du {}\n", project, figures[project], truth.count);
      EXPECT_GT(truth, mib(80));
      EXPECT_NEAR(figures[project] / static_cast<double>(truth.count), 1, 0.03) << project;
    }
    fmt::print("{} of {} used bytes are unaccounted\n", filesystems[0]["unaccounted"].integer(),
               filesystems[0]["used"].integer());
  }

  void keep_a_projects_builds_warm() const {
    // The stranger is an organisation's runner, whose repository only ARC knows. Its own word is a lie.
    cluster_.apply(R"({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
      "metadata": {"name": "ephemeralrunners.actions.github.com"},
      "spec": {"group": "actions.github.com", "scope": "Namespaced", "names": {"kind": "EphemeralRunner", "plural": "ephemeralrunners"},
        "versions": [{"name": "v1alpha1", "served": true, "storage": true,
          "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}})");
    const auto job = [&](const std::string& name, const std::string& owner) {
      const std::string script =
          "export GITHUB_ACTIONS=true GITHUB_REPOSITORY=acme/web GITHUB_REF=refs/heads/main GITHUB_EVENT_NAME=push\n"
          "run='/headroom/headroom run --'";
      return JobPod{name, docker_.name, script + kBuild + kStay}.of_arc(owner).with_docker().with_cache(chart_.image());
    };
    const auto id_from = [&](const RunningPod& pod) {
      pod.await_file("ready");
      return read_file(cluster_.outside(pod.work()) / "id").value();
    };
    const std::string first = id_from({cluster_, job("first", "acme/web")});
    cluster_.apply(R"({"apiVersion": "actions.github.com/v1alpha1", "kind": "EphemeralRunner",
                       "metadata": {"name": "stranger"}, "status": {"jobRepositoryName": "acme/other"}})");
    const RunningPod second{cluster_, job("second", "acme/web")};
    const RunningPod stranger{cluster_, job("stranger", "acme")};
    EXPECT_EQ(id_from(second), first) << second.story();
    EXPECT_NE(id_from(stranger), first);
    // A pod has a loopback of its own, so only the mirror can bring it this.
    const std::string fetch = "wget -q -O - http://$HEADROOM_AGENT/v2/docker/manifests/1?ns=" + registry_.host();
    EXPECT_THAT(cluster_.run({"exec", "second", "--container=job", "--", "sh", "-c", fetch}), HasSubstr("\"layers\""));
    EXPECT_THAT(cluster_.run({"logs", "stranger", "--container=job"}), HasSubstr("/acme/other/branch-main"));
  }

  void taint_while_there_is_no_room() const {
    const auto job_images = [&] { return cluster_.shell("ctr --namespace k8s.io images list --quiet"); };
    ASSERT_THAT(job_images(), HasSubstr("/api:1"));
    ASSERT_FALSE(is_tainted());
    cluster_.apply(fmt::format(
        R"({{"apiVersion": "v1", "kind": "Pod", "metadata": {{"name": "pending"}}, "spec": {{"nodeName": "node1",
      "initContainers": [{{"name": "wait", "image": "{}"}}], "containers": [{{"name": "job", "image": "{}/docs:1"}}]}}}})",
        LabCluster::kPauseImage, registry_.host()));
    ASSERT_TRUE(fill_until([&] { return is_tainted() && job_images().find("/api:1") == std::string::npos; }));
    const RunningPod late{cluster_, JobPod{"late", LabCluster::kPauseImage, "true"}};
    EXPECT_TRUE(eventually([&] { return late.status().dump().find("untolerated taint") != std::string::npos; }))
        << late.story();
    EXPECT_THAT(job_images(), HasSubstr("/docs:1")) << "a pending pod names it";
    remove_fillers();
    EXPECT_EQ(late.await_end()["phase"].string(), "Succeeded");
    EXPECT_FALSE(is_tainted());
    EXPECT_THAT(cluster_.run({"get", "events", "--output=custom-columns=:reason"}),
                AllOf(HasSubstr("Pruned"), HasSubstr("NoRoom"), Not(HasSubstr("Evict"))));
  }

  void thaw_when_the_agent_is_killed() const {
    // While another job runs, the brake waits for the room that it may leave. The writer never reaches the kubelet's
    // line.
    const RunningPod other{
        cluster_,
        JobPod{"other", LabCluster::kPauseImage, "dd if=/dev/zero of=a bs=1M count=32" + kStay}.of_gitlab("acme/slow")};
    const RunningPod writer{cluster_, JobPod{"writer", LabCluster::kPauseImage, R"(
      touch ready; until [ -e go ]; do sleep 0.2; done
      until [ -e end ]; do i=$((i % 8 + 1)); dd if=/dev/zero of=$i bs=1M count=8 2>/dev/null; sleep 0.1; done)"}
                                          .of_gitlab("acme/writer")};
    other.await_file("ready");
    writer.await_file("ready");
    ASSERT_TRUE(eventually([&] {
      chart_.json({"status"});  // Measures the pods.
      return std::ranges::any_of(chart_.json({"report", "--job", "acme/slow/build"})["jobs"].elements(),
                                 [](const Json& job) { return job["peak"].bytes() >= mib(30); });
    }));
    leave(mib(100));
    writer.touch("go");
    ASSERT_TRUE(fill_until([&] { return paused().find(writer.uid()) != std::string::npos; }));
    writer.touch("end");

    // As when the kernel or the runtime kills the container: no process in it gets to do anything.
    const Json agent = chart_.pod()["status"]["containerStatuses"].elements().at(0);
    EXPECT_THAT(paused(), HasSubstr(writer.uid()));
    cluster_.shell("ctr --namespace k8s.io tasks kill --all --signal KILL " +
                   Path{agent["containerID"].string()}.filename().string());
    EXPECT_EQ(writer.await_end()["phase"].string(), "Succeeded");
    remove_fillers();
    EXPECT_TRUE(eventually([&] {
      const Json next = chart_.pod()["status"]["containerStatuses"].elements().at(0);
      return next["restartCount"].integer() == 1 && next["ready"].boolean();
    }));
    EXPECT_EQ(paused(), "");
    EXPECT_THAT(chart_.log(), Not(HasSubstr("had left paused"))) << "it must not take the next agent";
  }

  void refuse_other_changes_to_nodes() const {
    const std::string token = cluster_.shell(fmt::format("cat /var/lib/kubelet/pods/{}/volumes/*projected/*/token",
                                                         chart_.pod()["metadata"]["uid"].string()));
    const auto as_agent = [&](std::vector<std::string> words) {
      words.insert(words.end(), {"--kubeconfig=/dev/null", "--server=https://10.96.0.1", "--token", token,
                                 "--certificate-authority", cluster_.folder() / "ca.crt"});
      return cluster_.try_run(words).err;
    };
    EXPECT_THAT(as_agent({"taint", "node", "lost", kTaint + "-"}), HasSubstr("only its own node"));
    EXPECT_THAT(as_agent({"taint", "node", "node1", "other:NoExecute"}), HasSubstr("only the taint"));
    EXPECT_THAT(as_agent({"label", "node", "node1", "a=b"}), HasSubstr("only the taint"));
    EXPECT_THAT(as_agent({"cordon", "node1"}), HasSubstr("only the taint"));
  }

  void only_watch() const {
    ASSERT_NO_FATAL_FAILURE(have_taint_and_ballast());
    chart_.install({"watchOnly=true"});
    leave(mib(100));
    EXPECT_THAT(chart_.json({"status"}).dump(),
                AllOf(HasSubstr(R"("problem":null)"), HasSubstr(R"("kept_free_is_guess":false)")));
    EXPECT_FALSE(is_tainted());
    remove_fillers();
    EXPECT_EQ(ballast(), "");
    const Rights rights = granted("manifest");
    EXPECT_EQ(asked_by("headroom", chart_.pod()["metadata"]["uid"].string()), rights);
    EXPECT_THAT(rights, testing::Each(testing::MatchesRegex("(get|list|watch) .*")));
  }

  void uninstall_without_a_trace() const {
    ASSERT_NO_FATAL_FAILURE(have_taint_and_ballast());
    ASSERT_TRUE(is_tainted("lost"));
    const Rights of_agent = granted("manifest");
    const Rights of_hook = granted("hooks");
    chart_.uninstall();
    EXPECT_FALSE(is_tainted());
    EXPECT_FALSE(is_tainted("lost"));
    EXPECT_EQ(ballast(), "");
    EXPECT_THAT(cluster_.run({"get", "--all-namespaces", "--output=name",
                              "daemonsets,jobs,configmaps,serviceaccounts,roles,rolebindings,clusterroles,"
                              "clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings"}),
                Not(HasSubstr("headroom")));
    EXPECT_EQ(asked_by("headroom"), of_agent);
    EXPECT_EQ(asked_by("headroom-retire"), of_hook);
  }

  const LabCluster& cluster() const { return cluster_; }

 private:
  struct Published {
    std::string name;
    Bytes own_blob;  ///< Of the layer above the shell's.
  };

  Published publish(const std::string& name, const Image& image) const {
    const Json manifest = Json::parse(*image.blobs.back().content, "a manifest");
    return {push(image, fmt::format("{}/{}:1", registry_.host(), name)),
            manifest["layers"].elements().at(1)["size"].bytes()};
  }

  /// What `du` finds in a pod's volumes, logs and layers. It leaves out the shell's layer, which all images share.
  Bytes measure(const RunningPod& pod) const {
    const std::string script = R"(
      for id in $(ctr --namespace k8s.io containers list --quiet "labels.\"io.kubernetes.pod.uid\"==$0"); do
        find /var/lib/containerd/io.containerd.grpc.v1.cri/containers -maxdepth 1 -name $id
        grep "/$id/rootfs overlay" /proc/mounts | sed -E 's/.*lowerdir=(([^,]*):)?[^:,]*,upperdir=([^,]*).*/\2 \3/'
      done | xargs du -x --total --summarize --block-size=1 /var/lib/kubelet/pods/$0 /var/log/pods/*_$0 | tail -n 1)";
    return {std::stoull(output_of(cluster_.on_node({{"sh", "-ec", script, pod.uid()}})))};
  }

  bool is_tainted(const std::string& node = LabCluster::kNode) const {
    return cluster_.get("/api/v1/nodes/" + node)["spec"].dump().find(kTaint) != std::string::npos;
  }

  std::string ballast() const {
    return cluster_.shell("find /var/lib/*/.headroom-ballast -type f 2>/dev/null || true");
  }

  /// The brake's cgroups that have a process in them.
  std::string paused() const {
    return cluster_.shell(fmt::format(
        "find /sys/fs/cgroup -path '*/{}*/cgroup.procs' -exec grep -l . {{}} + 2>/dev/null || true", Freezer::kPrefix));
  }

  /// Fills the disk with files that are no pod's, until this much is left above the 15% at which the kubelet evicts.
  void leave(Bytes room) const {
    const std::filesystem::space_info now = std::filesystem::space(disk_.path());
    const std::uintmax_t target = now.capacity * 15 / 100 + room.count;
    if (now.available <= target) return;
    output_of({{"sh", "-c", "fallocate --length $0 $(mktemp $1/filler.XXXX)", std::to_string(now.available - target),
                disk_.path()}});
  }

  /// Leaves less than any job needs, and takes what prunes free.
  bool fill_until(const std::function<bool()>& condition) const {
    return eventually([&] { return leave(mib(100)), condition(); }, std::chrono::minutes{3});
  }

  void have_taint_and_ballast() const {
    ASSERT_TRUE(eventually([&] { return !ballast().empty(); }));
    ASSERT_TRUE(fill_until([&] { return is_tainted(); }));
    ASSERT_NE(ballast(), "");
  }

  void remove_fillers() const { output_of({{"find", disk_.path(), "-maxdepth", "1", "-name", "filler.*", "-delete"}}); }

  /// What the roles in the release's "manifest" or "hooks" allow.
  Rights granted(const std::string& part) const {
    const Scratch scratch;
    const std::string objects = cluster_.helm({"get", part, "headroom", "--namespace", kNamespace});
    if (trim(objects).empty()) return {};
    const std::string lists = cluster_.run({"create", "--dry-run=client", "--validate=false", "--filename",
                                            put(scratch / "objects", objects), "--output=jsonpath={.rules}{'\\n'}"});
    Rights rights;
    for (const std::string_view list : split(lists, '\n')) {
      for (const Json& rule : Json::parse(list, "rules").elements()) {
        for (const std::string& resource : rule["resources"].strings()) {
          for (const std::string& verb : rule["verbs"].strings())
            rights.insert(right(verb, join(rule["apiGroups"].strings(), ","), resource));
        }
      }
    }
    return rights;
  }

  /// What headroom has asked of the API server and of the kubelet under this service account, allowed or not. With a
  /// pod's uid, only what that pod has.
  Rights asked_by(const std::string& account, const std::string& pod = {}) const {
    const std::string user = fmt::format("system:serviceaccount:{}:{}", kNamespace, account);
    Rights asked;
    for (const Json& event : cluster_.audit_log()) {
      if (event.dump().find(pod) == std::string::npos) continue;
      if (const Json review = event["requestObject"]["spec"]; review["user"].string() == user) {
        const Json what = review["resourceAttributes"];
        asked.insert(right(what["verb"].string(), "", what["resource"].string(), what["subresource"].string()));
      } else if (event["user"]["username"].string() == user && !event["userAgent"].string().starts_with("kubectl")) {
        const Json what = event["objectRef"];
        asked.insert(right(event["verb"].string(), what["apiGroup"].string(), what["resource"].string(),
                           what["subresource"].string()));
      }
    }
    return asked;
  }

  LoopFilesystem disk_{"ext4-in-memory", gib(2)};
  LabCluster cluster_{disk_.path()};
  LabRegistry registry_;
  PublishedChart chart_{cluster_, registry_};
  Published docker_ = publish("docker", docker_image());
};

TEST_F(OnKubernetes, ChartProtectsANodeWithTheRightsThatItGrantsAndLeavesNothingBehind) {
  const Stopwatch clock;
  const auto begin = [&](std::string_view chapter) {
    fmt::print("{:.0f} s: {}\n", to_seconds(clock.elapsed()), chapter);
  };
  lint_and_render_each_mode();
  install_with_cache();
  begin("accounting");
  account_for_every_place();
  begin("the cache");
  keep_a_projects_builds_warm();
  begin("the taint");
  ASSERT_NO_FATAL_FAILURE(taint_while_there_is_no_room());
  begin("the brake");
  ASSERT_NO_FATAL_FAILURE(thaw_when_the_agent_is_killed());
  begin("only watching");
  ASSERT_NO_FATAL_FAILURE(only_watch());
  install_with_cache();
  begin("uninstalling, with a node whose agent is gone");
  cluster().apply(R"({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "lost"},
                      "spec": {"taints": [{"key": "headroom/no-room", "effect": "NoSchedule"}]}})");
  refuse_other_changes_to_nodes();
  uninstall_without_a_trace();
}

}  // namespace
}  // namespace headroom::test
