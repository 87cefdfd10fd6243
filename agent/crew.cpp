#include "agent/crew.h"

#include <fmt/core.h>

#include "commands/job_operations.h"
#include "commands/operations.h"
#include "render/page/page.h"

namespace headroom {

using Rank = SharedHost::Rank;

Crew::Crew(Config config, const Path& state_folder, bool dry_run, Cache& cache, Monitor& monitor)
    : config_{std::move(config)},
      dry_run_{dry_run},
      monitor_{monitor},
      host_{config_, state_folder},
      occupier_{[this](const std::stop_token& stop) {
        shared_.use(Rank::request, stop, [&](Host&, const std::stop_token&) {
          stood_down_ = true;
          while (sleep_for(std::chrono::hours{1}, stop)) {
          }
        });
      }},
      desk_{config_, state_folder,
            [this](const std::stop_token& stop, const auto& action) {
              shared_.use(Rank::room, stop, [&](Host& host, const std::stop_token&) { action(host); });
            },
            dry_run, &brake_},
      upkeep_{cache, config_, state_folder} {
  if (!dry_run_) turn_.take_over();
}

void Crew::tick() {
  registry::Traffic& traffic = monitor_.traffic();
  if (traffic.stored.exchange(false)) keeper_.scan_soon();
  foreman_.sample_soon();
  keeper_.tick();
  if (!dry_run_) upkeep_.tick(traffic, watch_.has_jobs());
  monitor_.note_look(watch_.leases(), brake_.pauses(), foreman_.has_room());
}

bool Crew::stand_down() {
  occupier_.wake();
  return stood_down_;
}

std::optional<Reply> Crew::answer(const Request& request, const ucred& caller, const std::stop_token& stop) {
  if (is_about_jobs(request)) {
    Reply reply = carry_out(desk_, request, {caller.uid, caller.pid}, stop);
    request.operation == kEndJob ? keeper_.scan_soon() : foreman_.expect_commands();
    return reply;
  }
  if (caller.uid != 0 && caller.uid != ::geteuid() && !is_query(request)) {
    throw Error{ErrorKind::denied, fmt::format("only the agent's own user may {}", request.operation),
                Hint{"run it with sudo"}};
  }
  std::optional<Reply> reply;
  // A dedupe can take hours, and goes on next time from where it was stopped.
  shared_.use(request.operation == "dedupe" ? Rank::chore : Rank::request, stop,
              [&](Host& host, const std::stop_token& token) {
                if (request.operation == kPageOperation) {  // Only the monitor knows the cache's hits.
                  monitor_.observe(host, host.scan(Purpose::account));
                  reply = {page_html(*monitor_.overview())};
                } else {
                  reply = carry_out(host, request, token);
                }
              });
  if (!is_query(request)) keeper_.scan_soon();
  return reply;
}

}  // namespace headroom
