#include "core/sources/kubernetes/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/toml.h"
#include "core/sources/daemon.h"
#include "core/sources/kubernetes/images.h"
#include "core/sources/kubernetes/pod_data.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// Only the first survey waits for the cluster, and no longer than this.
constexpr Duration kFirstPatience = 5s;
constexpr Duration kLookInterval = 2s;

constexpr const char* kUsualRoot = "var/lib/kubelet";
constexpr const char* kUsualSocket = "run/containerd/containerd.sock";
constexpr const char* kK3sSocket = "run/k3s/containerd/containerd.sock";

constexpr const char* kNoApi =
    "no API server is named; run headroom in a pod with NODE_NAME set, or set api, node and account in [kubernetes]";

void read_table(const TomlTable& table, SourceConfig& source) {
  table.allow_only({"kind", "host", "root", "containerd_root"});
  source.socket = Path{"/"} / kUsualSocket;
  source.root = Path{"/"} / kUsualRoot;
  source.containerd_root = table.parsed("containerd_root", parse_absolute);
}

/// It takes the place of the containerd that has run pods. Another one on the host, such as Docker's, stays as it is.
void discover(const DiscoveryScope& scope, std::vector<SourceConfig>& found) {
  std::error_code absent;
  if (!std::filesystem::is_directory(scope.root / kUsualRoot / "pods", absent)) return;
  for (const char* name : {kK3sSocket, kUsualSocket}) {
    const Path socket = scope.root / name;
    const Path tasks = socket.parent_path() / "io.containerd.runtime.v2.task" / kKubernetesNamespace;
    if (!is_usable_socket(socket) || !std::filesystem::is_directory(tasks, absent)) continue;
    std::erase_if(found, [&](const SourceConfig& other) { return other.socket == socket; });
    found.push_back({.kind = &kKubernetesKind, .socket = socket, .root = scope.root / kUsualRoot});
    return;
  }
}

}  // namespace

const SourceKind kKubernetesKind{"kubernetes", SourceKind::Role::engine, read_table, open_one<KubernetesSource>,
                                 discover};

KubernetesSource::KubernetesSource(SourceConfig config)
    : config_{std::move(config)},
      root_{config_.root.value()},
      runtime_{{.kind = &kKubernetesKind, .socket = config_.socket, .root = config_.containerd_root},
               std::bind_front(&KubernetesSource::add_pods, this)} {}

/// Not in the constructor, as each scan opens the sources again and keeps those that it had.
void KubernetesSource::connect() {
  pods_ = PodWatch::shared(config_.kubernetes);
  if (!pods_) return;
  kubelet_.emplace(pods_->api(), root_);
  const Stopwatch waited;
  pods_->first(kFirstPatience);
  kubelet_->answer(kFirstPatience - waited.elapsed());
}

Survey KubernetesSource::survey(Purpose purpose) {
  std::call_once(connected_, &KubernetesSource::connect, this);
  Survey survey = runtime_.survey(purpose);
  draw_lines(survey);
  return survey;
}

void KubernetesSource::add_pods(const Folder& runtime_root, const std::vector<ContainerdHolder>& holders,
                                Survey& survey) {
  const std::optional<Folder> root = Folder::open(root_);
  if (!root || !root->stat("pods")) {
    throw Error{ErrorKind::failed, fmt::format("{} is not the root of a kubelet", root_.native()),
                Hint{"set this source's root to the kubelet's --root-dir, and mount that into headroom's pod"}};
  }
  if (const std::lock_guard lock{mutex_}; database_.empty())
    database_ = runtime_root.path() / ContainerdFolders{}.database;
  const NodeContents node = read_node(*root, holders);
  const std::optional<KubeletSettings> settings = kubelet_ ? kubelet_->answer().settings : std::nullopt;
  if (const Path logs = settings && !settings->logs.empty() ? settings->logs : node.logs; logs.is_absolute())
    logs_ = logs;
  // After the folders, so that a pod whose folder is there has had the most time to be reported.
  const std::shared_ptr<const NodePods> reported =
      pods_ ? pods_->pods() : std::make_shared<const NodePods>(NodePods{.problem = kNoApi});

  hold_images(node, *reported, survey);
  add_pod_data({*root, runtime_root, logs_}, node, *reported, config_.kubernetes, survey);
}

void KubernetesSource::draw_lines(Survey& survey) {
  const KubeletWatch::Answer answer = kubelet_ ? kubelet_->answer() : KubeletWatch::Answer{.problem = kNoApi};
  const KubeletSettings settings =
      answer.settings.value_or(KubeletSettings::defaults(config_.socket.native().ends_with(kK3sSocket)));
  if (!answer.settings)
    survey.warnings.push_back("the kubelet's thresholds are taken to be its defaults, which is a guess: " +
                              answer.problem);

  Filesystems filesystems;
  const std::size_t node = filesystems.add(root_);
  const std::size_t images = filesystems.add(survey.engine.value().snapshots);
  std::map<std::string, KubeletLines> by_id;
  for (const std::size_t position : {node, images}) {
    const Filesystem& filesystem = filesystems.all()[position];
    by_id[filesystem.id] = settings.lines(filesystem.size, position == node, position == images);
    by_id[filesystem.id].guessed = !answer.settings;
  }
  lines_ = draw_kubelet_lines(std::move(by_id));
}

Removal KubernetesSource::remove(const Item& item) {
  if (item.kind == ItemKind::pod) return {"a pod's data is the kubelet's to remove"};
  return runtime_.remove(item);
}

TimePoint KubernetesSource::runtime_changed() {
  const std::lock_guard lock{mutex_};
  struct stat status {};
  return ::stat(database_.c_str(), &status) == 0 ? modified_at(status) : TimePoint{};
}

/// No pod changes when a pull ends, or when the kubelet clears away the containers of a deleted pod, up to a minute
/// later. containerd's database does.
void KubernetesSource::follow(const std::stop_token& stop, const std::function<void(const Activity&)>& report) {
  std::call_once(connected_, &KubernetesSource::connect, this);
  const auto signs = [&] { return std::pair{runtime_changed(), kubelet_ && kubelet_->answer().settings}; };
  std::shared_ptr<const NodePods> seen = pods_ ? pods_->pods() : std::make_shared<const NodePods>();
  for (auto last_signs = signs(); !stop.stop_requested();) {
    if (!pods_) sleep_for(kLookInterval, stop);
    const std::shared_ptr<const NodePods> before =
        std::exchange(seen, pods_ ? pods_->next(seen, kLookInterval, stop) : seen);
    const auto signs_before = std::exchange(last_signs, signs());
    if (last_signs == signs_before && seen->listed == before->listed && seen->by_uid == before->by_uid) continue;
    report({{}, wall_time()});
    // A short pod may come and go between two scans.
    for (const auto& [uid, pod] : seen->by_uid) {
      if (!before->listed || before->by_uid.contains(uid)) continue;
      for (const std::string& image : pod.images) report({word_for_image(image), wall_time()});
    }
  }
}

}  // namespace headroom
