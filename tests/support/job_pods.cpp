#include "tests/support/job_pods.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/version.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

const std::string kPods = "/api/v1/namespaces/default/pods";

Json parse(const std::string& text) { return Json::parse(text, "a test's object"); }
Json variable(const std::string& name, const std::string& value) {
  return Json::object({{"name", name}, {"value", value}});
}
Json empty_dir() { return parse(R"({"emptyDir": {}})"); }
Path lab_folder() { return environment("HEADROOM_LAB").value(); }
bool has_ended(const Json& status) {
  return status["phase"].string() == "Succeeded" || status["phase"].string() == "Failed";
}

Path packaged(const std::string& ending) {
  Path file = source_folder() / fmt::format("build/dist/headroom-{}-{}", version(), ending);
  std::vector<Path> inputs{source_folder() / "build/headroom"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator{source_folder() / "packaging/chart"})
    inputs.push_back(entry.path());
  for (const Path& input : inputs) {
    if (exists(file) && last_write_time(file) >= last_write_time(input)) continue;
    throw Error{ErrorKind::failed,
                fmt::format("{} is missing, or older than {}. Run scripts/package and scripts/package-kubernetes with "
                            "HEADROOM_DIST=build/dist, as scripts/test does",
                            file.native(), input.native())};
  }
  return file;
}

}  // namespace

TestLayer shell_layer() {
  static const TestLayer layer = [] {
    std::vector<File> files{{"bin/busybox", read_file(busybox_path()).value(), 0755}, {"tmp/", "", 01777}};
    const std::string commands = output_of({{busybox_path(), "--list"}});
    for (const std::string_view name : split(commands, '\n')) {
      if (name != "busybox") files.push_back({.path = fmt::format("bin/{}", name), .link_to = "busybox"});
    }
    return make_layer(files);
  }();
  return layer;
}

Image docker_image() {
  const Path sid = lab_folder() / "sid";
  std::vector<File> files{{"etc/docker/daemon.json", R"({"features": {"containerd-snapshotter": true},
                            "bridge": "none", "iptables": false, "ip6tables": false})"},
                          {"etc/passwd", "root:x:0:0::/root:/bin/sh\n"},
                          {"etc/group", "root:x:0:\n"},
                          {.path = "usr/libexec/docker", .link_to = sid / "usr/libexec/docker"}};
  const std::string libraries =
      output_of({{"sh", "-c", "ldd \"$0\"/sid/usr/*bin/* \"$0\"/bookworm/usr/sbin/runc | grep -o '\\s/[^ ]*' | sort -u",
                  lab_folder()}});
  for (const std::string_view line : split(libraries, '\n'))
    files.push_back({std::string{trim(line).substr(1)}, read_file(trim(line)).value(), 0755});
  const std::string path = fmt::format("PATH=/bin:{0}/sid-bin:{0}/bin", lab_folder().native());
  return make_image({shell_layer(), make_layer(files)}, Platform::native(),
                    Json::object({{"Env", Json::array({path})}, {"Volumes", parse(R"({"/var/lib/docker": {}})")}}));
}

JobPod::JobPod(std::string name, const std::string& image, const std::string& script)
    : name_{std::move(name)},
      container_{Json::object({{"name", "job"},
                               {"image", image},
                               {"workingDir", "/work"},
                               {"command", Json::array({"sh", "-ec", script})}})} {
  mount("/work", empty_dir());
}

void JobPod::mount(const std::string& path, const Json& volume) {
  const std::string name = volumes_.empty() ? "work" : fmt::format("volume-{}", volumes_.size());
  mounts_.push_back(Json::object({{"name", name}, {"mountPath", path}, {"readOnly", volume["emptyDir"].is_null()}}));
  volumes_.push_back(volume.with("name", name));
}

JobPod& JobPod::of_arc(const std::string& project) {
  labels_ = {{"actions-ephemeral-runner", "True"},
             {"actions.github.com/scale-set-name", "linux"},
             {"actions.github.com/organization", Path{project}.begin()->string()}};
  if (Path{project}.has_parent_path())
    labels_.emplace_back("actions.github.com/repository", Path{project}.filename().string());
  return *this;
}

JobPod& JobPod::of_gitlab(const std::string& project) {
  const std::string id = std::to_string(std::hash<std::string>{}(name_) % 1'000'000'000);
  annotations_ = {{"job.runner.gitlab.com/id", id},
                  {"job.runner.gitlab.com/url", fmt::format("https://gitlab.invalid/{}/-/jobs/{}", project, id)},
                  {"job.runner.gitlab.com/name", "build"},
                  {"job.runner.gitlab.com/ref", "main"}};
  return *this;
}

JobPod& JobPod::of_buildkite(const std::string& pipeline) {
  labels_ = {{"buildkite.com/job-uuid", name_}};
  annotations_ = {{"buildkite.com/pipeline-slug", pipeline}, {"buildkite.com/build-branch", "main"}};
  return *this;
}

JobPod& JobPod::with_docker() {
  mount("/sockets", empty_dir());
  mount(lab_folder(), Json::object({{"hostPath", Json::object({{"path", lab_folder().native()}})}}));
  environment_.push_back(variable("DOCKER_HOST", "unix:///sockets/docker.sock"));
  init_containers_.push_back(
      parse(R"({"name": "dind", "restartPolicy": "Always", "securityContext": {"privileged": true},
                                      "command": ["dockerd", "--host", "unix:///sockets/docker.sock"]})")
          .with("image", container_["image"]));
  return *this;
}

JobPod& JobPod::with_cache(const std::string& headroom_image) {
  mount("/headroom", empty_dir());
  mount("/var/run/secrets/headroom",
        parse(R"({"projected": {"sources": [{"serviceAccountToken": {"audience": "headroom", "path": "token"}}]}})"));
  environment_.push_back(parse(R"({"name": "HOST_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}})"));
  environment_.push_back(variable("HEADROOM_AGENT", "$(HOST_IP):5961"));
  init_containers_.push_back(parse(R"({"name": "headroom", "command": ["cp", "/usr/bin/headroom", "/headroom/"]})")
                                 .with("image", headroom_image));
  return *this;
}

Json JobPod::object() const {
  const auto equipped = [&](const Json& container) {
    return container.with("env", Json::array(environment_)).with("volumeMounts", Json::array(mounts_));
  };
  return Json::object({{"apiVersion", "v1"},
                       {"kind", "Pod"},
                       {"metadata", Json::object({{"name", name_},
                                                  {"labels", Json::object(labels_)},
                                                  {"annotations", Json::object(annotations_)}})},
                       {"spec", Json::object({{"restartPolicy", "Never"},
                                              {"terminationGracePeriodSeconds", 1},
                                              {"initContainers", Json::array(init_containers_, equipped)},
                                              {"containers", Json::array({equipped(container_)})},
                                              {"volumes", Json::array(volumes_)}})}});
}

RunningPod::RunningPod(const LabCluster& cluster, const JobPod& pod) : cluster_{cluster} {
  const Json metadata = cluster.ask("POST", kPods, pod.object())["metadata"];
  name_ = metadata["name"].string();
  uid_ = metadata["uid"].string();
}

RunningPod::~RunningPod() {
  try {
    cluster_.ask("DELETE", kPods + "/" + name_);
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
}

Json RunningPod::status() const { return cluster_.get(kPods + "/" + name_)["status"]; }

Json RunningPod::await_end(Duration limit) const {
  Json now;
  if (eventually([&] { return has_ended(now = status()); }, limit)) return now;
  throw Error{ErrorKind::failed, "the pod has not ended:\n" + story()};
}

std::string RunningPod::work() const {
  return fmt::format("/var/lib/kubelet/pods/{}/volumes/kubernetes.io~empty-dir/work", uid_);
}

void RunningPod::await_file(const std::string& name) const {
  const Path file = cluster_.outside(work()) / name;
  eventually([&] { return exists(file) || has_ended(status()); }, 3min);
  if (!exists(file)) throw Error{ErrorKind::failed, fmt::format("the pod has not made {}:\n{}", name, story())};
}

void RunningPod::touch(const std::string& name) const { put(cluster_.outside(work()) / name, ""); }

std::string RunningPod::story() const {
  return cluster_.try_run({"describe", "pod", name_}).out +
         cluster_.try_run({"logs", name_, "--all-containers", "--ignore-errors", "--tail=40"}).out;
}

PublishedChart::PublishedChart(const LabCluster& cluster, const LabRegistry& registry)
    : cluster_{cluster}, registry_{registry.host()} {
  registry.run({"--insecure-policy", "copy", "--all", "--dest-tls-verify=false",
                "oci-archive:" + packaged("image.tar").native(), "docker://" + image()});
  cluster.helm({"push", "--plain-http", archive(), fmt::format("oci://{}/charts", registry_)});
}

Path PublishedChart::archive() { return packaged("chart.tgz"); }
std::string PublishedChart::image() const { return fmt::format("{}/headroom:{}", registry_, version()); }

void PublishedChart::install(const std::vector<std::string>& values) const {
  const bool is_first = pod().is_null();
  std::vector<std::string> words{is_first ? "install" : "upgrade",
                                 "headroom",
                                 fmt::format("oci://{}/charts/headroom", registry_),
                                 "--plain-http",
                                 fmt::format("--namespace={}", kNamespace),
                                 fmt::format("--set=image.repository={}/headroom", registry_)};
  if (is_first) words.emplace_back("--create-namespace");
  for (const std::string& value : values) words.push_back("--set=" + value);
  cluster_.helm(words);
  if (cluster_.try_run({"rollout", "status", "-n", kNamespace, "daemonset/headroom", "--timeout=3m"}).exit_code != 0) {
    throw Error{ErrorKind::failed,
                "the agent is not ready:\n" + cluster_.run({"describe", "pods", "-n", kNamespace}) + log()};
  }
}

void PublishedChart::uninstall() const { cluster_.helm({"uninstall", "headroom", "--namespace", kNamespace}); }

Json PublishedChart::json(const std::vector<std::string>& arguments) const {
  std::vector<std::string> words{"exec", "-n", kNamespace, "daemonset/headroom", "--", "headroom", "--json"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return Json::parse(cluster_.run(words), "headroom's answer");
}

std::string PublishedChart::log() const {
  return cluster_.try_run({"logs", "-n", kNamespace, "daemonset/headroom"}).out;
}

Json PublishedChart::pod() const {
  const std::vector<Json> pods =
      cluster_.get(fmt::format("/api/v1/namespaces/{}/pods", kNamespace))["items"].elements();
  return pods.empty() ? Json{} : pods.front();
}

}  // namespace headroom::test
