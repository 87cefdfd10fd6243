#include "core/sources/docker/leftovers.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "core/sources/idle.h"
#include "core/sources/layer_folder.h"

namespace headroom {
namespace {

constexpr int kNotModified = 304;

/// What the engine and the volumes show of a leftover's last use.
struct Signs {
  TimePoint last_used;
  bool running = false;
  std::optional<Hold> hold;

  void note(TimePoint time) { last_used = std::max(last_used, time); }
};

std::vector<Leftover> ask_for_leftovers(DockerApi& api, const std::vector<DockerContainer>& containers) {
  constexpr int kFirstThatLabelsVolumes = 42;
  return find_leftovers(containers, api.json("GET", "/volumes")["Volumes"].elements(),
                        api.minor_version() >= kFirstThatLabelsVolumes);
}

/// buildx reaches its builder through a command in the container, and so does headroom.
bool is_a_jobs_command(const Json& exec) {
  const std::vector<std::string> arguments = exec["ProcessConfig"]["arguments"].strings();
  const bool ours = exec["ProcessConfig"]["entrypoint"].string() == "buildctl" && !arguments.empty() &&
                    (arguments.front() == "du" || arguments.front() == "prune");
  return exec["Running"].boolean() && !ours;
}

void note_container(DockerApi& api, const std::string& id, Signs& signs) {
  const Json container = api.inspect("/containers/" + url_encode(id));
  for (const Json& time : {container["Created"], container["State"]["StartedAt"], container["State"]["FinishedAt"]}) {
    signs.note(parse_rfc3339(time.string()).value_or(TimePoint{}));
  }
  signs.running = signs.running || container["State"]["Running"].boolean();
  for (const std::string& exec : container["ExecIDs"].strings()) {
    if (is_a_jobs_command(api.inspect("/exec/" + url_encode(exec)))) signs.hold = in_use("a command is running in it");
  }
}

/// Each build writes the history, and pruning does not. Before BuildKit 0.11 there is only the cache's database.
TimePoint last_build(const Folder& volumes, const std::string& volume) {
  for (const char* file : {"/_data/history.db", "/_data/cache.db", "/_data"}) {
    if (const std::optional<struct stat> status = volumes.stat(volume + file)) return modified_at(*status);
  }
  return {};
}

Signs signs_of(DockerApi& api, const Folder& root, const Leftover& leftover, bool walk) {
  Signs signs{.hold = leftover.hold};
  for (const std::string& container : leftover.containers) note_container(api, container, signs);
  const std::optional<Folder> volumes = LayerFolder{root, "volumes"}.open();
  for (const std::string& volume : volumes ? leftover.named_volumes : std::vector<std::string>{}) {
    signs.note(leftover.kind == ItemKind::builder || !walk ? last_build(*volumes, volume)
                                                           : last_touched(*volumes, volume));
  }
  return signs;
}

std::optional<Hold> hold_on(const Leftover& leftover, const Signs& signs, const RemoveIdle& rules) {
  if (signs.hold) return signs.hold;
  const std::string key = "remove_idle." + leftover.setting;
  const auto rule = rules.find(leftover.setting);
  if (rule == rules.end()) return in_use(key + " is not set");
  if (signs.last_used == TimePoint{}) return in_use("its volume is not on this disk, so its last use cannot be told");
  return hold_until_idle(signs.last_used, rule->second, key);
}

/// The engine's reason, if it refuses because the thing is in use.
std::optional<std::string> change(DockerApi& api, const std::string& method, const std::string& path) {
  const HttpResponse response = api.call(method, path, kRemovalTimeout);
  if (response.ok() || response.status == kNotModified || response.status == DockerApi::kNotFound) return std::nullopt;
  if (response.status == DockerApi::kConflict) return engine_message(response);
  throw api.refusal(fmt::format("{} {}", method, path), response);
}

}  // namespace

void list_leftovers(DockerApi& api, const Folder& root, const std::vector<DockerContainer>& containers,
                    const RemoveIdle& rules, Purpose purpose, Listing& listing) {
  std::unordered_map<std::string, std::vector<std::size_t>> parts;
  for (std::size_t i = 0; i < listing.layers.size(); ++i) {
    if (!listing.layers[i].part_of.empty()) parts[listing.layers[i].part_of].push_back(i);
  }
  for (const Leftover& leftover : ask_for_leftovers(api, containers)) {
    const Signs signs = signs_of(api, root, leftover, purpose == Purpose::decide && rules.contains(leftover.setting));
    Item item{.kind = leftover.kind,
              .id = leftover.id(),
              .names = {leftover.name},
              .last_used = signs.last_used,
              .restore = Restore::rebuild,
              .hold = hold_on(leftover, signs, rules)};
    if (leftover.kind == ItemKind::anonymous_volume)
      item.debris = {"a container that was removed without --volumes", "docker volume rm " + leftover.name};
    for (const auto* names : {&leftover.containers, &leftover.named_volumes, &leftover.anonymous_volumes}) {
      for (const std::string& name : *names) std::ranges::copy(parts[name], std::back_inserter(item.layers));
    }
    for (const std::size_t position : item.layers) {
      Layer& layer = listing.layers[position];
      layer.held = false;
      if (!item.debris) layer.owner = to_string(leftover.kind) + "s";
      // A stopped builder's volume can be huge, and cannot change.
      const bool still =
          leftover.kind == ItemKind::builder && !signs.running && !signs.hold && layer.form == LayerForm::other;
      // So can anonymous volumes, which are measured anew only if they may go.
      if (still || (item.debris && !rules.contains(leftover.setting)))
        layer.stamp = std::to_string(unix_nanos(signs.last_used));
    }
    listing.items.push_back(std::move(item));
  }
}

Removal remove_leftover(DockerApi& api, const Folder& root, const Item& item, const RemoveIdle& rules) {
  const std::vector<DockerContainer> containers = api.containers();
  const std::vector<Leftover> leftovers = ask_for_leftovers(api, containers);
  const auto leftover = std::ranges::find(leftovers, item.id, &Leftover::id);
  if (leftover == leftovers.end()) {
    return std::ranges::count(containers, item.name(), &DockerContainer::name) > 0 ? Removal{"it was started meanwhile"}
                                                                                   : Removal{};
  }
  const Signs signs = signs_of(api, root, *leftover, true);
  if (const std::optional<Hold> hold = hold_on(*leftover, signs, rules)) return {hold->reason};
  if (signs.last_used > item.last_used) return {"it was used meanwhile"};

  for (const std::string& container : leftover->containers) {
    const std::string path = "/containers/" + url_encode(container);
    if (auto refusal = signs.running ? change(api, "POST", path + "/stop?t=2") : std::nullopt) return {refusal};
    if (auto refusal = change(api, "DELETE", path + "?v=1")) return {refusal};
  }
  for (const std::string& volume : leftover->named_volumes) {
    if (auto refusal = change(api, "DELETE", "/volumes/" + url_encode(volume))) return {refusal};
  }
  return {};
}

}  // namespace headroom
