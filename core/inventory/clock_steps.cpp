#include "core/inventory/clock_steps.h"

#include <algorithm>

#include "base/log.h"

namespace headroom {
namespace {

/// Reading two clocks takes time, on a busy host even seconds.
constexpr Duration kSmallestStep = std::chrono::seconds{5};

// The index keeps the time of boot as a use, under a name that no source can have.
constexpr const char* kClock = "clock";
constexpr const char* kBoot = "boot";

}  // namespace

ClockSteps::ClockSteps(Index& index, const std::string& boot_id, TimePoint boot, TimePoint now)
    : index_{index}, now_{now}, boot_{.last = boot, .name = boot_id}, remembered_boot_{index.uses(kClock)[kBoot]} {
  if (remembered_boot_.name != boot_id || remembered_boot_.last == TimePoint{}) return;

  const Duration step = boot - remembered_boot_.last;
  if (std::chrono::abs(step) < kSmallestStep) {
    boot_ = remembered_boot_;
    return;
  }
  step_ = step;
  log::info("the clock was set {} by {}", step < Duration{} ? "back" : "forward", to_string(std::chrono::abs(step)));
}

void ClockSteps::move_uses(const std::string& source, std::vector<Item>& items) {
  if (step_ == Duration{}) return;
  const auto moved = [&](TimePoint time) { return std::min(time + step_, now_); };
  const UseRecords before = index_.uses(source);
  UseRecords after = before;
  for (auto& [id, record] : after) record.last = moved(record.last);
  for (Item& item : items) {
    const auto known = before.find(item.id);
    if (known != before.end() && item.last_used <= known->second.last) {
      after[item.id].last = std::max(after[item.id].last, item.last_used);  // Or it would look like a new use.
    } else if (item.last_used != TimePoint{}) {
      // A use since the last scan, on either side of the step: the later reading is the safe one.
      item.last_used = std::max(item.last_used, moved(item.last_used));
    }
  }
  for (const auto& [id, record] : after) index_.save_use(source, id, record);
}

void ClockSteps::remember() {
  if (boot_ != remembered_boot_) index_.save_use(kClock, kBoot, boot_);
}

}  // namespace headroom
