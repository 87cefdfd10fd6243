#include "core/sources/buildkit/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/toml.h"
#include "core/sources/buildkit/cache_records.h"
#include "core/sources/buildkit/collectors.h"
#include "core/sources/containerd/debris.h"
#include "core/sources/daemon.h"
#include "core/sources/layer_folder.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kWorkerPrefix = "runc-";

/// The folder of the worker, "runc-overlayfs". One is left behind for each snapshotter that was ever used.
std::string find_worker(const Folder& root) {
  std::pair<TimePoint, std::string> newest;
  for (const std::string& name : root.names()) {
    const auto status = name.starts_with(kWorkerPrefix) ? root.stat(name + "/containerdmeta.db") : std::nullopt;
    if (status) newest = std::max(newest, {modified_at(*status), name});
  }
  if (!newest.second.empty()) return newest.second;
  throw Error{ErrorKind::failed, fmt::format("{} holds no store of BuildKit's OCI worker", root.path().native()),
              Hint{"correct this source's root; a containerd worker's data shows under a containerd source"}};
}

std::set<std::string> records_in_use(const ClientProgram& buildctl) {
  const std::string answer =
      checked_output(buildctl({"du", "--format", "{{json .}}"}, kQuestionTimeout), "buildctl du");
  std::set<std::string> ids;
  for (const Json& record : Json::parse(answer, "the answer of buildctl du").elements()) {
    if (record["inUse"].boolean()) ids.insert(record["id"].string());
  }
  return ids;
}

/// Gives each record its layers, and holds what anything else keeps.
void attach(const std::vector<ContainerdHolder>& holders, CacheRecords& records, bool building, Listing& listing) {
  for (const ContainerdHolder& holder : holders) {
    // The first prune call on an idle builder ends the leases that finished builds have left.
    if (records.hold(holder) || holder.is_lapsed_build_lease(building)) continue;
    for (const std::size_t layer : holder.layers) listing.layers[layer].held = true;
  }
  for (Layer& layer : listing.layers) {
    if (layer.path.empty()) {
      layer.except.emplace_back(Ballast::kFolder);
    } else {
      layer.owner = "build-cache";
    }
  }
}

void read_table(const TomlTable& table, SourceConfig& source) {
  table.allow_only({"kind", "host", "root"});
  source.socket = "/run/buildkit/buildkitd.sock";
}

void discover(const DiscoveryScope& scope, std::vector<SourceConfig>& found) {
  const std::string host = scope.environment ? environment("BUILDKIT_HOST").value_or("") : "";
  for (const Path& socket :
       {scope.root / "run/buildkit/buildkitd.sock", Path{host.starts_with("unix:///") ? host.substr(7) : ""}}) {
    if (is_usable_socket(socket)) found.push_back({&kBuilderKind, socket});
  }
}

}  // namespace

const SourceKind kBuilderKind{"builder", SourceKind::Role::builder, read_table, open_one<StandaloneBuilder>, discover};

Survey BuilderSource::survey(Purpose purpose) {
  surveyed_ = wall_time();
  const Path path = find_root();
  const std::optional<Folder> root = Folder::open(path);
  if (!root) {
    throw Error{ErrorKind::failed, fmt::format("{} is not a folder on this host", path.native()),
                Hint{"run headroom where the builder runs, or correct this source's root"}};
  }
  const std::string worker = find_worker(*root);
  const ContainerdFolders folders{worker + "/containerdmeta.db", worker + "/content", worker + "/snapshots",
                                  worker.substr(kWorkerPrefix.size())};

  Survey survey{.listing = {.roots = {path}}};
  survey.engine = {EngineKind::buildkit, LayerFolder{*root, folders.snapshotter}.path(),
                   LayerFolder{*root, folders.content}.path(), path};
  survey.engine->manifests = survey.engine->blobs / "blobs/sha256";
  survey.engine->copies_layers = folders.snapshotter_name == "native";
  survey.engine->steps = path / worker / "executor";
  survey.engine->history = path / "history.db";
  survey.engine->history_blobs = survey.engine->blobs;
  survey.engine->collectors = purpose == Purpose::catch_up ? collectors() : collectors_;
  const std::vector<ContainerdHolder> holders = read_containerd_store(*root, folders, survey.listing);
  CacheRecords records{*root, worker + "/metadata_v2.db", survey.listing};
  const bool building = records.mark_in_use([&]() -> RecordsInUse {
    try {
      return purpose == Purpose::decide ? records_in_use(buildctl()) : std::set<std::string>{};
    } catch (const Error& error) {
      survey.problem = "it is counted, but not pruned: " + error.describe();
      return std::nullopt;
    }
  });
  if (!survives_prunes_) records.hold_source_stages();
  attach(holders, records, building, survey.listing);
  add_unkept_data(*root, folders, "any prune of the builder, such as docker buildx prune --force --filter id=none",
                  survey.listing);
  return survey;
}

std::vector<Collector> BuilderSource::collectors() {
  if (since_asked_ && since_asked_->elapsed() < 10min) return collectors_;
  since_asked_.emplace();
  try {
    const std::string answer = checked_output(
        buildctl()({"debug", "workers", "--format", "{{json .}}"}, kQuestionTimeout), "buildctl debug workers");
    const Json workers = Json::parse(answer, "the answer of buildctl debug workers");
    collectors_ = collectors_of_workers(workers);
    survives_prunes_ = std::ranges::any_of(workers.elements(), [](const Json& worker) {
      return ::strverscmp(worker["buildkitVersion"]["version"].string().c_str(), "v0.23") >= 0;
    });
  } catch (const Error& error) {
    log::debug("the collector of {} is not known: {}", name(), error.what());
  }
  return collectors_;
}

std::vector<Removal> BuilderSource::remove_all(const std::vector<const Item*>& records) {
  if (records.front()->id == kUncollected) {
    checked_output(buildctl()({"prune", "--filter", "id~=" + id_pattern({})}, kRemovalTimeout), "buildctl prune");
    return {Removal{}};
  }
  // The builder itself spares what is in use, and by the duration whatever was used after the survey.
  const std::string idle = fmt::format("{}ms", std::max<Duration>(wall_time() - surveyed_, 1ms) / 1ms);
  const std::string answer = checked_output(buildctl()({"prune", "--all", "--filter", "id~=" + id_pattern(records),
                                                        "--keep-duration", idle, "--format", "{{json .}}"},
                                                       kRemovalTimeout),
                                            "buildctl prune");
  std::set<std::string> deleted;
  for (const std::string_view line : split(answer, '\n')) {
    deleted.insert(Json::parse(line, "the answer of buildctl prune")["id"].string());
  }
  std::vector<Removal> removals(records.size());
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (!deleted.contains(records[i]->id)) removals[i].left = "a build came to use it, or it was gone already";
  }
  return removals;
}

Path StandaloneBuilder::find_root() {
  if (config_.root) return *config_.root;
  if (std::optional<Path> found = Daemon{config_.socket}.folder_of("buildkitd.lock")) return std::move(*found);
  throw Error{ErrorKind::unreachable, "cannot tell where this buildkitd keeps its data",
              Hint{"start it and run as root, or set root for this source"}};
}

}  // namespace headroom
