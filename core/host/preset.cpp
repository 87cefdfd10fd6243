#include "core/host/preset.h"

#include <algorithm>

#include "core/sources/toolchain/source.h"

namespace headroom {

Config with_toolchains(Config config, const std::vector<std::string>& keep) {
  std::erase_if(config.sources, [](const SourceConfig& source) { return source.kind == &kToolchainKind; });
  for (const std::string& name : toolchain_names()) {
    if (std::ranges::count(keep, name) == 0) config.sources.push_back({.kind = &kToolchainKind, .path = name});
  }
  return config;
}

Config for_hosted_job(Config config, const std::vector<std::string>& keep) {
  config.watermarks = {.low = {.percent = 1}, .high = {.percent = 4}, .inodes_low = {.percent = 2}};
  return with_toolchains(std::move(config), keep);
}

PruneReport prune_with_toolchains(Host& host, const PruneRequest& request, const std::vector<std::string>& keep,
                                  const std::stop_token& stop) {
  Host extended{with_toolchains(host.config(), keep), host.state_folder()};
  extended.brake = host.brake;

  const Inventory quick = extended.scan(Purpose::catch_up);
  PruneReport untouched{.dry_run = request.dry_run, .warnings = quick.warnings};
  for (const Inventory::FilesystemFacts& filesystem : quick.filesystems) {
    if (!filesystem.watched) continue;
    const Space wanted = request.room(filesystem).wanted;
    if (!shortfall(filesystem, wanted).empty()) return prune(extended, request, stop);
    untouched.filesystems.push_back({filesystem.mount, wanted, filesystem.available});
  }
  return untouched;
}

}  // namespace headroom
