#include "core/sources/buildkit/collectors.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace headroom {
namespace {

void add(Collector rule, std::vector<Collector>& rules) {
  if (rule != Collector{} && std::ranges::count(rules, rule) == 0) rules.push_back(rule);
}

/// To Docker, "10GB" and "10g" both mean 10 GiB.
Bytes docker_size(const Json& value) {
  const std::string text = value.string();
  std::string_view rest = text;
  const std::optional<Quantity> size = take_quantity(rest);
  if (!size) return {};
  const std::size_t power = size->unit.empty() ? 0 : std::string_view{"bkmgtp"}.find(size->unit.front());
  if (power == std::string_view::npos) return {};
  return {static_cast<std::uint64_t>(std::min(std::ldexp(size->number, static_cast<int>(10 * power)), 1e18L))};
}

/// Docker counts whole GiB, adds one, and takes the result for GB.
Bytes docker_share(Bytes size, std::uint64_t percent) {
  return {(size.count / 100 * percent / gib(1).count + 1) * 1'000'000'000};
}

}  // namespace

std::vector<Collector> collectors_of_workers(const Json& workers) {
  std::vector<Collector> rules;
  for (const Json& worker : workers.elements()) {
    for (const Json& rule : worker["gcPolicy"].elements()) {
      if (!rule["filter"].elements().empty() || rule["keepDuration"].integer() > 0) continue;
      // Before BuildKit 0.17 there was only keepBytes.
      add({std::max(rule["reservedSpace"].bytes(), rule["keepBytes"].bytes()), rule["maxUsedSpace"].bytes(),
           rule["minFreeSpace"].bytes()},
          rules);
    }
  }
  return rules;
}

std::vector<Collector> collectors_of_docker(const Json& settings, Bytes size, bool on_by_default) {
  const Json gc = settings["builder"]["gc"];
  std::vector<Collector> rules;
  if (!(gc["enabled"].is_null() ? on_by_default : gc["enabled"].boolean())) return rules;
  for (const Json& rule : gc["policy"].elements()) {
    if (!rule["filter"].is_null()) continue;
    add({std::max(docker_size(rule["reservedSpace"]), docker_size(rule["keepStorage"])),
         docker_size(rule["maxUsedSpace"]), docker_size(rule["minFreeSpace"])},
        rules);
  }
  if (!gc["policy"].is_null()) return rules;
  add({std::max(docker_size(gc["defaultReservedSpace"]), docker_size(gc["defaultKeepStorage"])),
       docker_size(gc["defaultMaxUsedSpace"]), docker_size(gc["defaultMinFreeSpace"])},
      rules);
  if (rules.empty()) rules.push_back({docker_share(size, 10), docker_share(size, 80), docker_share(size, 20)});
  return rules;
}

}  // namespace headroom
