#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace headroom {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::time_point<std::chrono::system_clock, Duration>;

/// The wall clock. Decisions take the time as an argument; only the code around them calls this.
inline TimePoint wall_time() { return std::chrono::system_clock::now(); }

constexpr TimePoint from_unix_nanos(std::int64_t nanos) { return TimePoint{Duration{nanos}}; }
constexpr std::int64_t unix_nanos(TimePoint time) { return time.time_since_epoch().count(); }
constexpr double to_seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

/// Measures waits and rates, unmoved by changes to the wall clock.
class Stopwatch {
 public:
  Duration elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Sleeps, and returns false as soon as a stop is requested.
bool sleep_for(Duration duration, const std::stop_token& stop = {});

/// Reads "0", "90s", "10m", "1h30m" or "2 days". Throws a usage error.
Duration parse_duration(std::string_view text);

/// "45s", "12m", "3h", "9d": rounded down to its largest unit.
std::string to_string(Duration duration);

/// Nothing for malformed text, and for the year 1 by which Go programs mean "never".
std::optional<TimePoint> parse_rfc3339(std::string_view text);
std::string to_rfc3339(TimePoint time);

}  // namespace headroom
