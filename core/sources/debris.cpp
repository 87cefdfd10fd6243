#include "core/sources/debris.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "oci/digest.h"

namespace headroom {
namespace {

constexpr Bytes kLargeLog = mib(8);
constexpr std::size_t kLogsListed = 10;

struct Logs {
  std::string container;
  std::vector<std::size_t> layers;
  Bytes size;
  TimePoint written;
};

std::vector<Logs> largest_logs(const Listing& listing) {
  std::map<std::string, Logs> by_container;
  for (std::size_t i = 0; i < listing.layers.size(); ++i) {
    const Layer& layer = listing.layers[i];
    const std::optional<Folder> root = layer.owner == "logs" && layer.held ? Folder::open(layer.root) : std::nullopt;
    const std::optional<struct stat> status = root ? root->stat(layer.path) : std::nullopt;
    if (!status || !S_ISREG(status->st_mode)) continue;
    Logs& logs = by_container.try_emplace(layer.part_of, Logs{layer.part_of}).first->second;
    logs.layers.push_back(i);
    logs.size += allocated(*status);
    logs.written = std::max(logs.written, modified_at(*status));
  }
  std::vector<Logs> large;
  for (auto& [id, logs] : by_container) {
    if (logs.size >= kLargeLog) large.push_back(std::move(logs));
  }
  std::ranges::stable_sort(large, std::greater{}, &Logs::size);
  large.resize(std::min(large.size(), kLogsListed));
  return large;
}

}  // namespace

TimePoint last_changed(const Layer& layer) {
  const std::optional<Folder> root = Folder::open(layer.root);
  const std::optional<struct stat> status = root ? root->stat(layer.path) : std::nullopt;
  if (!status) return {};
  TimePoint newest = changed_at(*status);
  const auto visit = [&](const Folder::Entry& entry) {
    newest = std::max(newest, changed_at(entry.status));
    entry.enter();
  };
  if (const std::optional<Folder> folder = layer.stamp.empty() ? root->child(layer.path) : std::nullopt)
    folder->walk({visit});
  return newest;
}

Item& add_debris(Listing& listing, std::string description, std::vector<std::size_t> layers, TimePoint last_sign,
                 Debris debris) {
  for (const std::size_t layer : layers) listing.layers[layer].held = false;
  std::string id = "debris/" + listing.layers[layers.front()].path;
  return listing.items.emplace_back(Item{.kind = ItemKind::debris,
                                         .id = std::move(id),
                                         .description = std::move(description),
                                         .layers = std::move(layers),
                                         .last_used = last_sign,
                                         .restore = Restore::unneeded,
                                         .debris = std::move(debris)});
}

void leave_remedies_to(uid_t owner, Listing& listing) {
  for (Item& item : listing.items) {
    if (!item.debris) continue;
    std::string& remedy = item.debris->remedy;
    remedy.insert(0, fmt::format("as user {}{}, and not as root: ", owner,
                                 remedy.starts_with("systemctl") ? ", with systemctl --user" : ""));
  }
}

bool is_anonymous_volume(const std::string& name) { return Digest::parse("sha256:" + name).has_value(); }

void add_largest_logs(const std::vector<ContainerFacts>& containers, std::string_view client, Listing& listing) {
  for (const Logs& logs : largest_logs(listing)) {
    const auto container = std::ranges::find(containers, logs.container, &ContainerFacts::id);
    if (container == containers.end()) continue;
    std::vector<std::string> command{"truncate", "--size=0"};
    for (const std::size_t layer : logs.layers) command.push_back(listing.layers[layer].key());
    std::string remedy = shell_line(command);
    if (!container->running)
      remedy = fmt::format("{} rm {}, or to keep it: {}", client, shell_word(container->name), remedy);
    const char* cause =
        container->running ? "a running container that logs much" : "a stopped container that logged much";
    Item& item = add_debris(listing, "log of " + container->name, logs.layers, logs.written, {cause, remedy, true});
    item.kind = ItemKind::container_log;
    item.id = "container-log/" + container->id;
  }
}

}  // namespace headroom
