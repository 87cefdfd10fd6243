#include "agent/agent.h"

#include <fmt/core.h>
#include <malloc.h>

#include <csignal>

#include "agent/cache_service.h"
#include "agent/gate.h"
#include "agent/host_service.h"
#include "agent/socket_server.h"
#include "base/files.h"
#include "base/log.h"
#include "base/socket.h"
#include "core/host/configuration.h"
#include "core/jobs/cache_grant.h"
#include "os/groups.h"
#include "os/host_cgroups.h"
#include "os/service_manager.h"
#include "store/state/state_folder.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// Takes the agent's signals away from all threads, so that the main one can wait for them.
class Signals {
 public:
  enum class Order { none, reload, stop };

  Signals() {
    sigemptyset(&signals_);
    for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals_, number);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  Order wait(Duration time) const {
    const timespec limit{time / 1s, (time % 1s).count()};
    const int number = sigtimedwait(&signals_, nullptr, &limit);
    return number <= 0 ? Order::none : number == SIGHUP ? Order::reload : Order::stop;
  }

 private:
  sigset_t signals_{};
};

/// Waits for a command that has the folder, but not for another agent. Nothing if a signal comes first.
std::optional<StateLock> lock_state(const AgentOptions& options, const Signals& signals) {
  do {
    if (connect_unix(options.socket)) {
      throw Error{ErrorKind::failed, fmt::format("an agent already listens on {}", options.socket.native()),
                  Hint{"stop that one first, or give this one its own --state"}};
    }
    if (std::optional<StateLock> lock = StateLock::try_take(options.state_folder)) return lock;
  } while (signals.wait(100ms) != Signals::Order::stop);
  return std::nullopt;
}

std::optional<gid_t> group_id(const Config& config) {
  const std::optional<Group> group = socket_group(config.group);
  return group ? std::optional{group->id} : std::nullopt;
}

/// Before any other thread starts.
void reach_other_pods() try { join_host_cgroup_namespace(); } catch (const Error& error) {
  log::warning("the brake cannot pause pods: {}", error.describe());
}

class Agent {
 public:
  Agent(const AgentOptions& options, Config config) : options_{options} { start(std::move(config)); }

  void tick() {
    if (next_config_ && host_service_->release_host() && gate_.close()) finish_reload();
    host_service_->tick();
    cache_service_->tick();
    if (!server_) listen();
  }

  void leave() { host_service_->leave(); }

  /// The new configuration takes effect once the scan or prune under way has ended. This thread goes on meanwhile.
  void begin_reload() try {
    Config config = load_config(options_.config_file);
    socket_group(config.group);
    if (config.http && !cache_service_->suits(config)) HttpService::rehearse(*config.http, cache_service_->cache());
    next_config_ = std::move(config);
    notify_service_manager("RELOADING=1");
  } catch (const Error& error) {
    keep_old_configuration(error);
  }

 private:
  static void keep_old_configuration(const Error& error) {
    log::error("the old configuration stays: {}", error.describe());
    notify_service_manager("STATUS=The last reload failed, so the old configuration stays");
  }

  void start(Config config) {
    const std::optional<gid_t> group = group_id(config);
    host_service_.reset();
    if (!cache_service_ || !cache_service_->suits(config))
      cache_service_.emplace(config, options_.state_folder, monitor_);
    host_service_.emplace(config, options_.state_folder, options_.dry_run, cache_service_->cache(), monitor_);
    if (std::exchange(group_, group) != group) server_.reset();
    config_ = std::move(config);
  }

  void finish_reload() {
    try {
      start(*std::exchange(next_config_, std::nullopt));
      log::info("reloaded the configuration");
      notify_service_manager("STATUS=");
    } catch (const Error& error) {
      keep_old_configuration(error);
      restore();
    }
    gate_.open();
    notify_service_manager("READY=1");
  }

  /// The old configuration may name a password or certificate that has gone. The disks are looked after regardless.
  void restore() {
    try {
      start(config_);
    } catch (const Error& error) {
      log::error("nothing is served over HTTP until the next reload: {}", error.describe());
      config_.http.reset();
      start(config_);
    }
  }

  /// A socket needs an inode, which a full disk may refuse until the first prune.
  void listen() {
    try {
      server_.emplace(options_.socket, group_, std::bind_front(&Agent::answer, this));
      log::info("listening on {}", options_.socket.native());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::disk_full && std::filesystem::exists(options_.socket.parent_path())) throw;
      if (!std::exchange(complained_, true)) log::warning("{}; trying again", error.what());
    }
  }

  /// A request that a reload finds waiting starts again under the new configuration.
  Reply answer(const Request& request, const ucred& caller, const std::stop_token& stop) {
    std::optional<Reply> reply;
    while (!reply && !stop.stop_requested()) {
      gate_.pass(stop, [&](const std::stop_token& closing) {
        std::stop_source either;
        const std::stop_callback on_stop{stop, [&] { either.request_stop(); }};
        const std::stop_callback on_closing{closing, [&] { either.request_stop(); }};
        try {
          reply = request.operation == kGrantCache
                      ? cache_service_->grant(request.arguments, {caller.uid, caller.pid}, config_.jobs.max_time)
                      : host_service_->answer(request, caller, either.get_token());
        } catch (const Error&) {
          if (!either.stop_requested() || stop.stop_requested()) throw;
        }
      });
    }
    if (!reply) throw Error{ErrorKind::unreachable, "the agent is stopping", Hint{"run the command again"}};
    return std::move(*reply);
  }

  const AgentOptions& options_;
  Config config_;
  std::optional<Config> next_config_;
  std::optional<gid_t> group_;
  Monitor monitor_{options_.dry_run};
  Gate gate_;
  std::optional<CacheService> cache_service_;
  std::optional<HostService> host_service_;
  std::optional<SocketServer> server_;
  bool complained_ = false;
};

}  // namespace

void run_agent(const AgentOptions& options) {
  // Passing threads would visit eight arenas for each core, and each arena keeps megabytes that no trim gives back.
  if (!environment("MALLOC_ARENA_MAX")) ::mallopt(M_ARENA_MAX, 2);
  const Signals signals;
  Config config = load_config(options.config_file);
  const std::optional<StateLock> lock = lock_state(options, signals);
  if (!lock) return;
  if (is_in_pod() && config.brake.enabled && !options.dry_run) reach_other_pods();
  {
    Agent agent{options, std::move(config)};
    agent.tick();
    notify_service_manager("READY=1");
    if (options.dry_run) log::info("this is a dry run: the agent changes nothing of its own accord");
    Stopwatch unpinged;
    for (Signals::Order order{}; (order = signals.wait(DiskWatcher::kInterval)) != Signals::Order::stop;) {
      if (order == Signals::Order::reload) agent.begin_reload();
      agent.tick();
      if (unpinged.elapsed() < 1s) continue;
      notify_service_manager("WATCHDOG=1");
      unpinged = {};
    }
    notify_service_manager("STOPPING=1");
    agent.leave();
  }
  log::info("stopped");
}

}  // namespace headroom
