#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "tests/fuzz/target.h"

namespace headroom::fuzz {
namespace {

using namespace std::chrono_literals;

bool check_size(std::string_view text) {
  const auto amount = unless_refused(ErrorKind::usage, [&] { return parse_size(text); });
  const auto bytes = unless_refused(ErrorKind::usage, [&] { return parse_bytes(text); });
  require(bytes.has_value() == (amount && !amount->percent), "a size is a number of bytes or a share");
  if (amount && amount->percent) require(amount->of(gib(1)) <= gib(1), "a share is at most the whole");
  if (bytes) {
    require(parse_bytes(std::to_string(bytes->count)) == *bytes && parse_bytes(to_lower(text)) == *bytes,
            "a size reads back exactly");
    require(std::abs(parse_bytes(to_string(*bytes)).real() - bytes->real()) <= bytes->real() / 19,
            "a rounded size reads back closely");
  }
  return unless_refused(ErrorKind::usage, [&] { return parse_count(text); }) || amount;
}

bool check_duration(std::string_view text) {
  const auto duration = unless_refused(ErrorKind::usage, [&] { return parse_duration(text); });
  if (!duration) return false;
  const Duration rounded = parse_duration(to_string(*duration));
  require(rounded <= *duration && *duration - rounded < std::max<Duration>(*duration / 2, 1s),
          "a length of time reads back, rounded down");
  return true;
}

bool check_time(std::string_view text) {
  const std::optional<TimePoint> time = parse_rfc3339(text);
  require(!time || parse_rfc3339(to_rfc3339(*time)) == std::chrono::floor<std::chrono::seconds>(*time),
          "a time reads back to the second");
  return time.has_value();
}

void check_text(std::string_view text) {
  const std::string safe = printable(text);
  require(printable(safe) == safe && safe.find("##[") == std::string::npos && !trim(safe).starts_with("::") &&
              std::ranges::none_of(safe, [](unsigned char c) { return c < ' '; }),
          "printable text is safe in a log");
  require(normalize_text(text).size() <= 2 * text.size(), "normal text is in proportion");
}

bool run(std::string_view input) {
  check_text(input);
  const std::array accepted{check_size(input), check_duration(input), check_time(input)};
  return std::ranges::count(accepted, true) > 0;
}

}  // namespace

Target sizes() {
  return {{"42GB", " 1.5 TiB ", "500Mi", "4096\u00a0PiB", "12.5 %", "100k", "0", "1h30m", "2 days 1.5 s", "5200w",
           "2024-02-29T23:59:60.123456789Z", "1970-01-01T00:00:00+00:00", "2200-12-31T23:59:59-11:30"},
          run};
}

}  // namespace headroom::fuzz
