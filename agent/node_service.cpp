#include "agent/node_service.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "core/eviction/brake/node_room.h"
#include "core/jobs/leases.h"
#include "core/jobs/pod_jobs.h"
#include "core/kubernetes/events.h"
#include "core/kubernetes/pod_watch.h"
#include "core/kubernetes/taint.h"
#include "os/host_cgroups.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using Type = EventRecorder::Type;

constexpr int kJobsConsidered = 50;
constexpr Duration kTimeToLeave = 10s;
constexpr Duration kRenewalInterval = 1min;
/// A pause that ends sooner is the brake at its everyday work.
constexpr Duration kPauseWorthAnEvent = 1s;

/// What a scan has found of the node.
struct NodeFacts {
  std::map<Path, Space> prunable;  ///< By the mounts that pods write to.
  std::string layers_on;
  std::vector<Lease> past;
};

const Inventory::SourceFacts* node_in(const Inventory& inventory) {
  const auto found = std::ranges::find_if(inventory.sources, [](const Inventory::SourceFacts& source) {
    return source.kind != nullptr && source.kind->name == "kubernetes";
  });
  return found == inventory.sources.end() ? nullptr : &*found;
}

NodeFacts facts_of(Host& host, const Inventory& inventory, const Inventory::SourceFacts& node) {
  NodeFacts facts;
  if (node.engine) facts.layers_on = filesystem_at(node.engine->snapshots).id;
  const std::vector<Space> prunable = prunable_space(inventory, find_holds(inventory, host.keep_rules_to_show()));
  for (std::size_t i = 0; i < inventory.filesystems.size(); ++i) {
    const Inventory::FilesystemFacts& filesystem = inventory.filesystems[i];
    if (filesystem.id == facts.layers_on || !filesystem.kubelet.eviction.empty())
      facts.prunable[filesystem.mount] = prunable[i];
  }
  try {
    facts.past = host.ledger().past_jobs({}, {}, kJobsConsidered);
  } catch (const Error& error) {
    log::debug("{}", error.what());  // The jobs' own measuring reports it.
  }
  return facts;
}

}  // namespace

class NodeService::Node {
 public:
  Node(NodeService& service, std::shared_ptr<PodWatch> watch) : service_{service}, watch_{std::move(watch)} {
    if (context_.dry_run) return;
    if (config_.kubernetes.events) events_.emplace(watch_->api());
    // Also with `taint = false`, so that the taint of an earlier agent goes.
    taint_.emplace(watch_->api(), std::bind_front(&Node::tell_of_taint, this));
  }

  void adopt(NodeFacts facts) {
    const std::lock_guard lock{mutex_};
    facts_ = std::move(facts);
    if (!thread_.joinable()) thread_ = std::jthread{std::bind_front(&Node::run, this)};
  }

  void after_prune(const PruneReport& report) {
    record(Type::normal, "Pruned",
           fmt::format("Removed {}, of {}", counted(report.removed.size(), "item"), to_string(report.planned.bytes)));
    // Until the next scan, what has come free must not count twice.
    const std::lock_guard lock{mutex_};
    for (auto& [mount, prunable] : facts_.prunable) prunable -= report.planned;
  }

  void leave() {
    thread_ = {};
    if (taint_) taint_->leave(kTimeToLeave);
  }

 private:
  void run(const std::stop_token& stop) {
    for (std::shared_ptr<const NodePods> pods = watch_->pods(); !stop.stop_requested();
         pods = watch_->next(pods, DiskWatcher::kInterval, stop)) {
      std::vector<NodeRoom> rooms = look(pods);
      follow_jobs(pods, rooms);
      const std::optional<std::string>& shortage = verdict_.judge(rooms, clock_.elapsed());
      if (taint_) taint_->want(config_.kubernetes.taint ? shortage : std::nullopt);
      if (events_) tell_of_pauses(*pods);
    }
  }

  std::vector<NodeRoom> look(const std::shared_ptr<const NodePods>& pods) {
    const std::vector<Lease> leases = service_.disks_.leases();
    const bool idle = std::ranges::none_of(leases, &Lease::running);
    std::vector<NodeRoom> rooms;
    const std::lock_guard lock{mutex_};
    context_.brake->set_pods(pods, facts_.layers_on);
    for (const Filesystem& filesystem : service_.disks_.filesystems()) {
      const auto prunable = facts_.prunable.find(filesystem.mount);
      if (prunable == facts_.prunable.end()) continue;
      rooms.push_back({filesystem, prunable->second, reserved_on(leases, filesystem.mount),
                       usual_need(facts_.past, filesystem, config_, idle, wall_time())});
    }
    return rooms;
  }

  void follow_jobs(const std::shared_ptr<const NodePods>& pods, const std::vector<NodeRoom>& rooms) try {
    if (rooms.empty() || (pods == followed_ && since_followed_.elapsed() < kRenewalInterval)) return;
    std::vector<Path> mounts;
    mounts.reserve(rooms.size());
    for (const NodeRoom& room : rooms) mounts.push_back(room.filesystem.mount);
    Ledger ledger = Ledger::in(context_.state_folder);
    if (follow_pod_jobs(ledger, config_, *pods, mounts)) service_.job_ended_ = true;
    followed_ = pods;
    since_followed_ = {};
  } catch (const std::exception& error) {
    log::debug("pods get no leases: {}", error.what());  // The jobs' own measuring reports it.
  }

  void tell_of_pauses(const NodePods& pods) {
    std::set<TimePoint> told;
    for (const Pause& pause : context_.brake->pauses()) {
      if (!pause.ended || pause.kind != to_string(Writer::Kind::pod)) continue;
      told.insert(pause.since);
      if (pauses_told_.contains(pause.since) || (pause.length < kPauseWorthAnEvent && pause.let_go.empty())) continue;
      const auto pod =
          std::ranges::find(pods.by_uid, pause.name, [](const auto& each) { return each.second.full_name(); });
      if (pod == pods.by_uid.end()) continue;
      const std::string text = fmt::format("Paused for {:.1f} s, as {}", to_seconds(pause.length), pause.reason);
      pause.let_go.empty() ? record(Type::normal, "Paused", text, &pod->second)
                           : record(Type::warning, "LetGo",
                                    fmt::format("{}. It goes on without room: {}", text, pause.let_go), &pod->second);
    }
    pauses_told_ = std::move(told);
  }

  void tell_of_taint(const TaintKeeper::Shortage& shortage) {
    if (shortage) {
      log::warning("tainted the node with {}: {}", kNoRoomTaint, *shortage);
      record(Type::warning, "NoRoom", "New pods are kept away, as " + *shortage);
    } else {
      log::info("took the taint off the node");
      record(Type::normal, "HasRoom", "New pods may come again");
    }
  }

  void record(Type type, const std::string& reason, const std::string& message, const Pod* pod = nullptr) {
    if (events_) events_->record(type, reason, message, pod);
  }

  NodeService& service_;
  const JobContext& context_ = service_.context_;
  const Config& config_ = context_.config;
  const std::shared_ptr<PodWatch> watch_;
  const Stopwatch clock_;
  std::optional<EventRecorder> events_;
  std::optional<TaintKeeper> taint_;

  std::mutex mutex_;
  NodeFacts facts_;

  // Only for the thread.
  std::shared_ptr<const NodePods> followed_;
  Stopwatch since_followed_;
  RoomVerdict verdict_;
  std::set<TimePoint> pauses_told_;

  std::jthread thread_;
};

NodeService::NodeService(const JobContext& context, DiskWatcher& disks) : context_{context}, disks_{disks} {}

NodeService::~NodeService() {
  if (left_ && node_) give_up_ballast();  // A prune that was under way may have put it back.
}

void NodeService::give_up_ballast() {
  if (!context_.dry_run && is_in_pod()) disks_.give_up_ballast();
}

void NodeService::observe(Host& host, const Inventory& inventory) {
  const Inventory::SourceFacts* const source = node_in(inventory);
  std::shared_ptr<PodWatch> watch = source == nullptr ? nullptr : PodWatch::shared(context_.config.kubernetes);
  if (!watch) return;
  NodeFacts facts = facts_of(host, inventory, *source);
  const std::lock_guard lock{mutex_};
  if (left_) return;
  if (!node_) node_ = std::make_unique<Node>(*this, std::move(watch));
  node_->adopt(std::move(facts));
}

void NodeService::after_prune(const PruneReport& report) {
  const std::lock_guard lock{mutex_};
  if (node_ && !report.dry_run && !report.removed.empty()) node_->after_prune(report);
}

void NodeService::leave() {
  const std::lock_guard lock{mutex_};
  left_ = true;
  if (!node_) return;
  context_.brake->stand_by(true);
  give_up_ballast();
  node_->leave();
}

}  // namespace headroom
