#include "core/eviction/brake/census_taker.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/folder.h"
#include "base/text.h"
#include "core/eviction/brake/thaw_guard.h"
#include "core/jobs/engine_command.h"
#include "core/jobs/ownership.h"
#include "os/open_files.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr const char* kEngine = "engine";

/// An engine must stay up to prune, and its helpers may hold its locks.
constexpr std::array kEngines{"dockerd", "containerd", "buildkitd", "podman", "buildah"};
/// What connects an engine to its containers, and a runner to its server.
constexpr std::array kGoBetweens{"containerd-shim", "conmon",        "runc",          "buildkit-runc",   "crun",
                                 "Runner.Listener", "Runner.Worker", "gitlab-runner", "buildkite-agent", "headroom",
                                 ThawGuard::kName};
constexpr std::array kFetchingVerbs{"pull", "run", "create", "up", "load", "import", "commit", "cp", "from"};

bool is_among(const std::string& name, const auto& names) { return std::ranges::count(names, name) > 0; }

/// BuildKit fails a build whose client does not answer.
bool is_client(const std::string& name) {
  return EngineCommand::is_client(name) || name == "buildctl" || name == "docker-compose";
}

/// A job may name any of its ancestors as its process, and must not have other users' processes paused that way.
bool may_pause_below(const Lease& lease) {
  struct stat status {};
  return lease.process->pid > 1 && ::stat(fmt::format("/proc/{}", lease.process->pid).c_str(), &status) == 0 &&
         (lease.user == 0 || status.st_uid == lease.user);
}

}  // namespace

void CensusTaker::set_engines(std::vector<EngineDisks> engines) {
  const auto snapshots = [](const EngineDisks& each) { return each.engine.snapshots; };
  if (!std::ranges::equal(engines, engines_, {}, snapshots, snapshots)) sandbox_keys_.clear();
  engines_ = std::move(engines);
}

std::string CensusTaker::sandbox_key(const Process& process) {
  auto& [id, key] = sandbox_keys_[process.id.pid];
  if (id == process.id && (key.empty() ? process.settled : census_.writers.contains(key))) return key;
  id = process.id;
  const std::optional<Sandbox> sandbox = find_sandbox(process, engines_);
  key = sandbox ? to_string(sandbox->kind) + " " + sandbox->id : "";
  if (!sandbox || census_.writers.contains(key)) return key;

  describe(*sandbox, process, census_.writers[key]);
  if (sandbox->kind != Writer::Kind::container) return key;
  Details& details = details_[key];
  details.ask = std::bind_front(ask_about, sandbox->engine->engine.find_container, sandbox->id);
  details.answer = details.ask();
  details.answer.wait_for(5ms);
  if (!sandbox->folder.empty()) details.log_file = sandbox->folder / (sandbox->id + "-json.log");
  details.log_on = sandbox->engine->root_on;
  return key;
}

const Lease* CensusTaker::lease_above(const Process& process, const std::vector<Lease>& leases) const {
  for (const Process* each = &process; each != nullptr && !leases.empty(); each = counters_.parent_of(*each)) {
    for (const Lease& lease : leases) {
      if (lease.running() && lease.process == each->id && may_pause_below(lease)) return &lease;
    }
  }
  return nullptr;
}

std::string CensusTaker::classify(const Process& process, const std::vector<Lease>& leases) {
  if (process.id.pid == 0 || process.id.pid == ::getpid() || is_among(process.name, kGoBetweens) ||
      process.name.starts_with("runc:"))
    return {};
  // An engine in a job's pod is no source, so it need not stay up to prune.
  if (const PodWriters::Place place = pods_.place_of(process, counters_); place.in_pod)
    return place.job == nullptr || is_client(process.name) ? "" : pods_.enter(*place.job, census_);
  if (is_among(process.name, kEngines) || is_client(process.name)) return kEngine;
  const Process* parent = counters_.parent_of(process);
  if (parent != nullptr && is_among(parent->name, kEngines) && parent->cgroup == process.cgroup) return kEngine;
  if (std::string key = sandbox_key(process); !key.empty()) return key;
  const Lease* lease = lease_above(process, leases);
  if (lease == nullptr) return {};
  std::string key = fmt::format("job {}", lease->id);
  census_.writers.try_emplace(key, Writer{Writer::Kind::job, lease->job, lease->id});
  return key;
}

void CensusTaker::note_client(const Process& process, const std::vector<Lease>& leases) {
  Client& client = clients_[process.id.pid];
  if (client.id != process.id) {
    const std::vector<std::string> words = command_line_of(process.id.pid);
    const std::optional<EngineCommand> command = EngineCommand::parse(words);
    client = {process.id, command ? command->builds() : is_among("build", words),
              command && is_among(command->verb, kFetchingVerbs)};
  }
  const Process* first = &process;
  while (counters_.parent_of(*first) != nullptr && is_client(counters_.parent_of(*first)->name))
    first = counters_.parent_of(*first);
  const Lease* lease = lease_above(process, leases);
  const Party party = lease != nullptr ? lease->id : -first->id.pid;
  if (client.builds) census_.building.insert(party);
  if (client.fetches) census_.fetching.insert(party);
}

void CensusTaker::find_disks(Writer& writer, Details& details, const std::vector<pid_t>& writing) const {
  const auto add = [&](const Mount& mount) {
    const bool is_layer = writer.kind == Writer::Kind::pod
                              ? mount.type == "overlay"
                              : writer.kind == Writer::Kind::container && mount.point == "/";
    writer.disks.insert(is_layer ? writer.layers_on : mount.device);
  };
  if (writer.kind == Writer::Kind::step) return void(writer.disks.insert(writer.layers_on));
  for (const pid_t pid : writing) std::ranges::for_each(mounts_being_written(pid, taken_), add);
  if (!writer.disks.empty()) {
    details.last_disks = writer.disks;
    details.since_seen_writing = {};
    return;
  }
  // It is between two files, or the process that wrote has ended.
  if (details.since_seen_writing.elapsed() < 2s) writer.disks = details.last_disks;
  for (const pid_t pid : writer.disks.empty() ? writing : std::vector<pid_t>{}) {
    if (const std::optional<Mount> mount = mount_of_working_folder(pid)) add(*mount);
  }
  // The shell that started it is likely to work in the same folder.
  for (const ProcessId& other : writer.processes) {
    if (!writer.disks.empty()) break;
    if (const std::optional<Mount> mount = mount_of_working_folder(other.pid)) add(*mount);
  }
  if (writer.disks.empty() && !writer.layers_on.empty()) writer.disks.insert(writer.layers_on);
}

void CensusTaker::follow_container(Writer& writer, Details& details, const std::vector<Lease>& leases) {
  if (details.answer.valid() && details.answer.wait_for(0s) == std::future_status::ready)
    details.container = details.answer.get();
  if (!details.container && !details.answer.valid() && details.since_asked.elapsed() >= 2s) {
    details.answer = details.ask();
    details.since_asked = {};
  }
  if (const std::optional<ContainerFacts>& container = details.container) {
    const auto label = container->labels.find("headroom.brake");
    writer.name = container->name;
    writer.exempt = label != container->labels.end() && to_lower(trim(label->second)) == "false";
    if (const Owners owners = writer.job == 0 ? owners_of(*container, leases) : Owners{}; !owners.leases.empty()) {
      const auto is_of_one_job = [&](const Lease* lease) { return lease->family() == owners.leases.back()->family(); };
      if (std::ranges::all_of(owners.leases, is_of_one_job)) writer.job = owners.leases.back()->id;
    }
  }
  // The engine writes a container's log, but only as long as the container talks.
  struct stat status {};
  if (::stat(details.log_file.c_str(), &status) != 0) return;
  const Bytes grown =
      allocated(status) - std::exchange(details.log_size, allocated(status)).value_or(allocated(status));
  writer.written.bytes += grown;
  if (grown > Bytes{}) writer.disks.insert(details.log_on);
}

const Census& CensusTaker::take(const std::vector<Lease>& leases,
                                const std::function<bool(const std::string&)>& is_paused) {
  const TimePoint now = wall_time();
  std::erase_if(census_.writers, [](const auto& entry) { return entry.second.processes.empty(); });
  std::erase_if(details_, [&](const auto& entry) { return !census_.writers.contains(entry.first); });
  for (auto& [key, writer] : census_.writers)
    std::tie(writer.processes, writer.written, writer.disks) =
        std::tuple<std::vector<ProcessId>, Written, std::set<std::string>>{};
  census_ = {std::move(census_.writers)};

  counters_.refresh();
  std::map<pid_t, Process>& processes = counters_.all();
  std::erase_if(sandbox_keys_, [&](const auto& entry) { return !processes.contains(entry.first); });
  std::erase_if(clients_, [&](const auto& entry) { return !processes.contains(entry.first); });
  std::map<std::string, std::vector<pid_t>> writing;
  for (auto& [pid, process] : processes) {
    process.writer = classify(process, leases);
    if (process.writer == kEngine && is_client(process.name)) note_client(process, leases);
    if (process.writer.empty()) continue;
    const WriteCounters::News news = counters_.read(process);
    const auto own = census_.writers.find(process.writer);
    const auto child = own == census_.writers.end() ? census_.writers.find(news.by) : own;
    (child != census_.writers.end() ? child->second.written : census_.by_engines) += news.written;
    if (own == census_.writers.end()) continue;
    // Those that write are paused first.
    std::vector<ProcessId>& members = own->second.processes;
    members.insert(news.written.bytes > Bytes{} ? members.begin() : members.end(), process.id);
    if (news.written.bytes > Bytes{}) writing[process.writer].push_back(pid);
  }
  for (auto& [key, writer] : census_.writers) {
    if (writer.written.bytes + writer.written.dropped > Bytes{}) find_disks(writer, details_[key], writing[key]);
    if (writer.kind == Writer::Kind::container) follow_container(writer, details_[key], leases);
  }
  pods_.follow(census_, leases, is_paused);
  taken_ = now;
  return census_;
}

}  // namespace headroom
