#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/expand/spare.h"
#include "core/reports/doctor/checks.h"
#include "core/sources/docker/source.h"
#include "core/sources/docker/stores.h"

namespace headroom {
namespace {

constexpr std::string_view kSocketScheme = "unix://";
constexpr std::size_t kContainersNamed = 5;

/// The settings of another user's engine are that user's affair.
std::vector<Inventory::SourceFacts> readable_dockers(const Inventory& inventory) {
  std::vector<Inventory::SourceFacts> found;
  std::ranges::copy_if(inventory.sources, std::back_inserter(found), [](const auto& source) {
    return source.kind == &kDockerKind && source.engine && !source.problem && !source.owner;
  });
  return found;
}

/// Of Docker's log drivers, only this one keeps files without a limit by default.
bool is_unbounded(const std::string& driver, const Json& options) {
  const std::string limit = options["max-size"].string();
  return driver == "json-file" && (limit.empty() || limit == "-1");
}

/// The API names the default driver but not its options, which are on the daemon's command line or in its file.
bool is_unbounded_by_default(DockerApi& api) {
  const Daemon daemon = find_dockerd(api.socket());
  const auto sets_limit = [](const std::string& word) { return word.find("max-size=") != std::string::npos; };
  return std::ranges::none_of(daemon.arguments, sets_limit) &&
         is_unbounded(api.json("GET", "/info")["LoggingDriver"].string(), settings_of(daemon)["log-opts"]);
}

std::vector<std::string> containers_with_unbounded_logs(DockerApi& api) {
  std::vector<std::string> names;
  for (const DockerContainer& container : api.containers()) {
    if (container.summary["State"].string() != "running") continue;
    const HttpResponse response = api.call("GET", "/containers/" + url_encode(container.id) + "/json");
    if (!response.ok()) continue;
    const Json log = Json::parse(response.body, "the description of " + container.name)["HostConfig"]["LogConfig"];
    if (is_unbounded(log["Type"].string(), log["Config"])) names.push_back(container.name);
  }
  return names;
}

}  // namespace

Findings check_containerd_root(const Examination& examination) {
  Findings findings;
  for (const Inventory::SourceFacts& source : readable_dockers(examination.inventory)) {
    const Filesystem images = filesystem_at(source.engine->snapshots);
    const Filesystem root = filesystem_at(source.engine->scratch);
    if (images.id == root.id || images.size.bytes >= root.size.bytes) continue;
    findings.push_back(advice(
        fmt::format("Docker's data-root is on {} ({}), but its images are in containerd's root, on {} ({}).",
                    root.mount.native(), to_string(root.size.bytes), images.mount.native(),
                    to_string(images.size.bytes)),
        {fmt::format("Stop both, and move {} to the larger disk.", source.engine->snapshots.parent_path().native()),
         fmt::format("Then name its new place in /etc/containerd/config.toml: root = \"{}\"",
                     (source.engine->scratch.parent_path() / "containerd").native())}));
  }
  return findings;
}

Findings check_container_logs(const Examination& examination) {
  Findings findings;
  for (const Inventory::SourceFacts& source : readable_dockers(examination.inventory)) {
    DockerApi api{source.name.substr(kSocketScheme.size())};
    if (is_unbounded_by_default(api)) {
      findings.push_back(advice(
          fmt::format("The logs of new containers of {} grow without limit.", source.name),
          {R"(In /etc/docker/daemon.json, set "log-opts": {"max-size": "50m", "max-file": "3"}, and restart Docker.)"}));
    }
    std::vector<std::string> names = containers_with_unbounded_logs(api);
    if (names.empty()) continue;
    const std::string subject = counted(names.size(), "running container");
    names.resize(std::min(names.size(), kContainersNamed));
    findings.push_back(
        advice(fmt::format("The logs of {} have no limit: {}.", subject, join(names, ", ")),
               {"A container keeps the settings that it was made with; make it again with --log-opt max-size=50m."}));
  }
  return findings;
}

Findings check_filesystems(const Examination& examination) {
  Findings findings;
  for (const Inventory::FilesystemFacts& filesystem : examination.inventory.filesystems) {
    if (filesystem.engine_roots.empty() || filesystem.shares_extents()) continue;
    findings.push_back(advice(
        fmt::format("{} is {}, where identical files in different layers cannot share their blocks.",
                    filesystem.mount.native(), filesystem.type),
        {"headroom dedupe --dry-run says how much xfs would save.", "For a new disk: mkfs.xfs -m reflink=1 DEVICE"}));
  }
  return findings;
}

Findings check_spare_disks(const Examination& examination) {
  const std::optional<SpareRoom> spare = find_spare_room(examination.host.config(), examination.inventory);
  if (!spare) return {};
  return {advice(spare->describe() + ".", {"sudo headroom expand --dry-run says what it would do."})};
}

}  // namespace headroom
