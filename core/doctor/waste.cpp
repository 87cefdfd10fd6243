#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/doctor/checks.h"
#include "core/sources/builder.h"
#include "core/sources/daemon.h"
#include "core/sources/docker_api.h"

namespace headroom {
namespace {

constexpr std::string_view kSocketScheme = "unix://";
constexpr std::size_t kContainersNamed = 5;

Filesystem filesystem_at(const Path& path) {
  Filesystems filesystems;
  const std::size_t position = filesystems.add(path);
  return filesystems.all().at(position);
}

std::vector<Inventory::SourceFacts> readable_dockers(const Inventory& inventory) {
  std::vector<Inventory::SourceFacts> found;
  std::ranges::copy_if(inventory.sources, std::back_inserter(found),
                       [](const auto& source) { return source.kind == "docker" && source.engine && !source.problem; });
  return found;
}

/// Of Docker's log drivers, only this one keeps files without a limit by default.
bool is_unbounded(const std::string& driver, const Json& options) {
  const std::string limit = options["max-size"].string();
  return driver == "json-file" && (limit.empty() || limit == "-1");
}

/// The API names the default driver but not its options, which are on the daemon's command line or in its file.
bool is_unbounded_by_default(DockerApi& api) {
  const Daemon daemon{api.socket()};
  const auto sets_limit = [](const std::string& word) { return word.find("max-size=") != std::string::npos; };
  if (std::ranges::any_of(daemon.arguments, sets_limit)) return false;
  const std::string named = daemon.option("--config-file");
  const Path file = named.empty() ? "/etc/docker/daemon.json" : named;
  const std::string text = normalize_text(read_file(file, mib(1)).value_or(""));
  return is_unbounded(api.json("GET", "/info")["LoggingDriver"].string(),
                      trim(text).empty() ? Json{} : Json::parse(text, file.native())["log-opts"]);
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

struct Builders {
  Filesystem filesystem;
  Bytes limits;
  std::vector<std::string> lines;
  bool unlimited = false;
};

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

Findings check_builder_limits(const Examination& examination) {
  std::map<std::string, Builders> by_filesystem;
  for (std::size_t i = 0; i < examination.inventory.sources.size(); ++i) {
    const Inventory::SourceFacts& facts = examination.inventory.sources[i];
    auto* const builder = dynamic_cast<BuilderSource*>(examination.host.sources().at(i).get());
    if (builder == nullptr || !facts.engine || facts.problem) continue;
    const Filesystem filesystem = filesystem_at(facts.engine->scratch);
    Builders& builders = by_filesystem.try_emplace(filesystem.id, Builders{filesystem}).first->second;
    const std::optional<Bytes> limit = builder->own_limit();
    builders.limits += limit.value_or(Bytes{});
    builders.unlimited |= !limit;
    builders.lines.push_back(fmt::format("{}: {}", facts.name, limit ? to_string(*limit) : "no limit"));
  }
  Findings findings;
  for (auto& [id, builders] : by_filesystem) {
    const Filesystem& disk = builders.filesystem;
    const std::string summary =
        fmt::format("The builders on {} may keep {} of its {}.", disk.mount.native(),
                    builders.unlimited ? "all" : to_string(builders.limits), to_string(disk.size.bytes));
    if (!builders.unlimited && builders.limits <= disk.size.bytes) {
      findings.push_back({.summary = summary});
      continue;
    }
    const Bytes share = disk.size.bytes.scaled(0.5 / static_cast<double>(builders.lines.size()));
    builders.lines.emplace_back(
        "Each sizes its limit against the whole disk, so only headroom's agent keeps them within it.");
    builders.lines.push_back(
        fmt::format("In each buildkitd.toml, under [worker.oci], set gc = true and maxUsedSpace = \"{}MB\" "
                    "(gckeepstorage before BuildKit 0.17).",
                    share.count >> 20));
    findings.push_back(advice(summary, builders.lines));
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

}  // namespace headroom
