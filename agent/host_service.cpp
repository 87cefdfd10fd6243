#include "agent/host_service.h"

#include <fmt/core.h>

#include "commands/operations.h"
#include "render/page/page.h"

namespace headroom {

using Rank = SharedHost::Rank;

HostService::HostService(Config config, const Path& state_folder, bool dry_run, Cache& cache, Monitor& monitor)
    : config_{std::move(config)},
      dry_run_{dry_run},
      monitor_{monitor},
      host_{config_, state_folder},
      host_holder_{[this](const std::stop_token& stop) {
        shared_.use(Rank::request, stop, [&](Host&, const std::stop_token&) {
          host_released_ = true;
          while (sleep_for(std::chrono::hours{1}, stop)) {
          }
        });
      }},
      context_{config_, state_folder,
               [this](const std::stop_token& stop, const auto& action) {
                 shared_.use(Rank::room, stop, [&](Host& host, const std::stop_token&) { action(host); });
               },
               dry_run, &brake_},
      cache_maintenance_{cache, config_, state_folder} {
  if (!dry_run_) turn_.take_over();
}

void HostService::tick() {
  registry::Traffic& traffic = monitor_.traffic();
  if (traffic.stored.exchange(false) || node_.has_job_ended()) background_.scan_soon();
  jobs_.sample_soon();
  background_.tick();
  if (!dry_run_) cache_maintenance_.tick(traffic, disks_.has_jobs());
  monitor_.note_look(disks_.leases(), brake_.pauses(), jobs_.has_room());
}

bool HostService::release_host() {
  host_holder_.wake();
  return host_released_;
}

std::optional<Reply> HostService::answer(const Request& request, const ucred& caller, const std::stop_token& stop) {
  if (is_about_jobs(request)) {
    Reply reply = carry_out(context_, request, {caller.uid, caller.pid}, stop);
    request.operation == kEndJob ? background_.scan_soon() : jobs_.expect_commands();
    return reply;
  }
  if (caller.uid != 0 && caller.uid != ::geteuid() && !is_query(request)) {
    throw Error{ErrorKind::denied, fmt::format("only the agent's own user may {}", request.operation),
                Hint{"run it with sudo"}};
  }
  std::optional<Reply> reply;
  std::optional<Overview> overview;
  // A dedupe can take hours, and goes on next time from where it was stopped.
  shared_.use(request.operation == "dedupe" ? Rank::chore : Rank::request, stop,
              [&](Host& host, const std::stop_token& token) {
                if (request.operation == kPageOperation) {  // Only the monitor knows the cache's hits.
                  monitor_.observe(host, host.scan(Purpose::decide));
                  overview = monitor_.overview();
                } else {
                  reply = carry_out(host, request, caller.uid, token);
                }
              });
  if (overview) reply = {page_html(*overview, monitor_.benefit(*overview))};  // No prune waits for the replay.
  if (!is_query(request)) background_.scan_soon();
  return reply;
}

}  // namespace headroom
