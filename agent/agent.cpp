#include "agent/agent.h"

#include <fmt/core.h>
#include <grp.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "agent/http_service.h"
#include "agent/job_operations.h"
#include "agent/keeper.h"
#include "agent/operations.h"
#include "agent/registry/upkeep.h"
#include "agent/socket_server.h"
#include "base/log.h"
#include "base/socket.h"
#include "core/state_folder.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// Takes the signals that end the agent away from all threads, so that the main one can wait for them.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    for (const int number : {SIGTERM, SIGINT}) sigaddset(&signals_, number);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  bool arrive_within(Duration time) const {
    const timespec limit{time / 1s, (time % 1s).count()};
    return sigtimedwait(&signals_, nullptr, &limit) > 0;
  }

 private:
  sigset_t signals_{};
};

/// Waits for a command that has the folder, but not for another agent. Nothing if a signal comes first.
std::optional<StateLock> lock_state(const AgentOptions& options, const StopSignals& signals) {
  do {
    if (connect_unix(options.socket)) {
      throw Error{ErrorKind::failed, fmt::format("an agent already listens on {}", options.socket.native()),
                  Hint{"stop that one first, or give this one its own --state"}};
    }
    if (std::optional<StateLock> lock = StateLock::try_take(options.state_folder)) return lock;
  } while (!signals.arrive_within(100ms));
  return std::nullopt;
}

std::optional<gid_t> socket_group(const Config& config) {
  if (const group* found = ::getgrnam(config.group.value_or("headroom").c_str())) return found->gr_gid;
  if (!config.group) return std::nullopt;
  throw Error{ErrorKind::usage, fmt::format("agent.group: there is no group \"{}\"", *config.group),
              Hint{"make it with groupadd, or name another in the configuration"}};
}

class Agent {
 public:
  explicit Agent(const AgentOptions& options)
      : options_{options},
        group_{socket_group(options.config)},
        host_{options.config, options.state_folder},
        watch_{options.config, options.dry_run},
        foreman_{desk_, watch_, options.dry_run},
        keeper_{shared_, watch_, foreman_, options.dry_run} {
    if (options.config.http) http_.emplace(*options.config.http, cache_, [this] { upkeep_.note_transfer(); });
  }

  void tick() {
    foreman_.sample_soon();
    keeper_.tick();
    if (!options_.dry_run) upkeep_.tick(watch_.has_jobs());
    if (http_) http_->tick();
    if (!server_) listen();
  }

 private:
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

  Reply answer(const Request& request, const ucred& caller, const std::stop_token& stop) {
    if (is_about_jobs(request)) return carry_out(desk_, request, {caller.uid, caller.pid}, stop);
    if (caller.uid != 0 && caller.uid != ::geteuid() && !is_query(request)) {
      throw Error{ErrorKind::denied, fmt::format("only the agent's own user may {}", request.operation),
                  Hint{"run it with sudo"}};
    }
    std::optional<Reply> reply;
    // A dedupe can take hours, and goes on next time from where it was stopped.
    shared_.use(request.operation == "dedupe" ? SharedHost::Rank::chore : SharedHost::Rank::request, stop,
                [&](Host& host, const std::stop_token& token) { reply = carry_out(host, request, token); });
    if (!reply) throw Error{ErrorKind::unreachable, "the agent is stopping", Hint{"run the command again"}};
    return std::move(*reply);
  }

  const AgentOptions& options_;
  std::optional<gid_t> group_;
  Host host_;
  SharedHost shared_{host_};
  const Desk desk_{options_.config, options_.state_folder,
                   [this](const std::stop_token& stop, const auto& action) {
                     shared_.use(SharedHost::Rank::room, stop,
                                 [&](Host& host, const std::stop_token&) { action(host); });
                   },
                   options_.dry_run};
  Watch watch_;
  Foreman foreman_;
  Keeper keeper_;
  Cache cache_{options_.config.cache.folder(options_.state_folder), options_.config.cache.graces};
  registry::Upkeep upkeep_{cache_, options_.config, options_.state_folder};
  std::optional<HttpService> http_;
  std::optional<SocketServer> server_;
  bool complained_ = false;
};

}  // namespace

void run_agent(const AgentOptions& options) {
  const StopSignals signals;
  const std::optional<StateLock> lock = lock_state(options, signals);
  if (!lock) return;
  {
    Agent agent{options};
    agent.tick();
    sd_notify(0, "READY=1");
    if (options.dry_run) log::info("this is a dry run: the agent changes nothing of its own accord");
    for (Stopwatch unpinged; !signals.arrive_within(Watch::kInterval);) {
      agent.tick();
      if (unpinged.elapsed() < 1s) continue;
      sd_notify(0, "WATCHDOG=1");
      unpinged = {};
    }
    sd_notify(0, "STOPPING=1");
  }
  log::info("stopped");
}

}  // namespace headroom
