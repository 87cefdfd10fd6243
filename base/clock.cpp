#include "base/clock.h"

#include <fmt/core.h>

#include <array>
#include <condition_variable>
#include <ctime>
#include <mutex>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongest = 24h * 365 * 100;
/// From 1970. Nanoseconds overflow some decades later.
constexpr std::chrono::seconds kLatest = 24h * 365 * 232;

std::optional<Duration> unit_length(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, Duration>, 6> kUnits{{{"ms", 1ms},
                                                                         {"s sec secs second seconds", 1s},
                                                                         {"m min mins minute minutes", 1min},
                                                                         {"h hr hrs hour hours", 1h},
                                                                         {"d day days", 24h},
                                                                         {"w week weeks", 24h * 7}}};
  for (const auto& [names, length] : kUnits) {
    for (const std::string_view name : split(names, ' ')) {
      if (name == unit) return length;
    }
  }
  return std::nullopt;
}

}  // namespace

bool sleep_for(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

Duration parse_duration(std::string_view text) {
  if (trim(text) == "0") return {};
  long double total = 0;
  std::string_view rest = text;
  do {
    const std::optional<Quantity> quantity = take_quantity(rest);
    const std::optional<Duration> length = quantity ? unit_length(quantity->unit) : std::nullopt;
    if (length) total += quantity->number * length->count();
    if (!length || total > kLongest.count()) {
      throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a length of time", text),
                  Hint{"write it like 90s, 10m, 1h30m or 7d"}};
    }
  } while (!rest.empty());
  return Duration{static_cast<std::int64_t>(total)};
}

std::string to_string(Duration duration) {
  if (duration >= 48h) return fmt::format("{}d", duration / 24h);
  if (duration >= 2h) return fmt::format("{}h", duration / 1h);
  if (duration >= 2min) return fmt::format("{}m", duration / 1min);
  return fmt::format("{}s", std::max(duration, Duration{}) / 1s);
}

std::optional<TimePoint> parse_rfc3339(std::string_view text) {
  const std::string copy{text};
  std::tm parts{};
  const char* rest = strptime(copy.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  Duration fraction{};
  if (*rest == '.') {
    for (Duration digit = 100ms; *++rest >= '0' && *rest <= '9'; digit /= 10) fraction += digit * (*rest - '0');
  }
  std::tm zone{};
  rest = strptime(rest, "%z", &zone);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const std::chrono::seconds since_1970{timegm(&parts) - zone.tm_gmtoff};
  if (since_1970 < 0s || since_1970 > kLatest) return std::nullopt;
  return TimePoint{since_1970 + fraction};
}

std::string to_rfc3339(TimePoint time) {
  const std::time_t seconds = time.time_since_epoch() / 1s;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

}  // namespace headroom
