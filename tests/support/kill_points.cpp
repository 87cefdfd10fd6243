#include "tests/support/kill_points.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "base/files.h"
#include "base/text.h"

namespace headroom::test {
namespace {

constexpr std::string_view kCalls =
    "?mkdir,?rmdir,?rename,?renameat,renameat2,?unlink,mount,umount2,fallocate,syncfs,fsync,flock,clone3";
constexpr std::string_view kCallsForEachFile = "fchownat,unlinkat,?fadvise64";

bool is_among(std::string_view calls, std::string_view call) {
  return std::ranges::any_of(split(calls, ','),
                             [&](std::string_view each) { return each.substr(each.starts_with('?') ? 1 : 0) == call; });
}

Words under_strace(Words options, const Words& command) {
  options.insert(options.begin(), {"strace", "-qq"});
  options.insert(options.end(), command.begin(), command.end());
  return options;
}

}  // namespace

Words KillPoint::applied_to(const Words& command) const {
  return under_strace({"--trace=" + call, fmt::format("--inject={}:signal=KILL:when={}", call, number)}, command);
}

Words traced(const Words& command) {
  return under_strace({fmt::format("--trace={},{}", kCalls, kCallsForEachFile)}, command);
}

std::vector<KillPoint> kill_points(const std::string& trace) {
  std::vector<KillPoint> points;
  std::map<std::string, unsigned> counts;
  for (const std::string_view line : split(trace, '\n')) {
    const std::string call{line.substr(0, line.find('('))};
    const unsigned number = ++counts[call];
    const bool is_power_of_four = std::has_single_bit(number) && std::countr_zero(number) % 2 == 0;
    if (is_among(kCalls, call) || (is_among(kCallsForEachFile, call) && is_power_of_four))
      points.push_back({call, static_cast<int>(number)});
  }
  return points;
}

std::vector<KillPoint> some_of(const std::vector<KillPoint>& points, std::size_t by_default) {
  if (environment("HEADROOM_KILLS") || points.size() <= by_default) return points;
  std::vector<KillPoint> some;
  for (std::size_t i = 1; i <= by_default; ++i) some.push_back(points[i * points.size() / (by_default + 1)]);
  return some;
}

}  // namespace headroom::test
