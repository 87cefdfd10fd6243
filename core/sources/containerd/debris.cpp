#include "core/sources/containerd/debris.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"
#include "core/sources/client_program.h"
#include "core/sources/daemon.h"
#include "core/sources/debris.h"
#include "core/sources/layer_folder.h"
#include "core/sources/owners_socket.h"
#include "os/mounts.h"

namespace headroom {
namespace {

constexpr std::string_view kLeasePrefix = "debris/lease/";
constexpr std::string_view kPassingLease = "headroom-collect";

std::string id_of(const ContainerdHolder& lease) {
  return fmt::format("{}{}/{}", kLeasePrefix, lease.name_space, lease.name);
}

TimePoint last_sign_of(const ContainerdHolder& lease, const Listing& listing) {
  TimePoint latest = std::max(lease.updated, lease.last_added);
  for (const std::size_t layer : lease.layers) {
    if (listing.layers[layer].stamp.empty()) latest = std::max(latest, last_changed(listing.layers[layer]));
  }
  return latest;
}

/// Its downloads are called "layer-sha256:…" in a pull, and "tar-…" in a load.
std::string describe(const ContainerdHolder& lease) {
  const std::size_t digest = std::min(lease.download.find("sha256"), lease.download.size());
  if (digest == lease.download.size()) return "abandoned lease " + lease.name;
  return fmt::format("partial {} of {:.19}", lease.download.starts_with("tar-") ? "load" : "download",
                     lease.download.substr(digest));
}

/// The entries of `inner` in `place` that the metadata does not name.
void add_unknown(const LayerFolder& place, const std::string& inner, const char* noun, Listing& listing) {
  const std::optional<Folder> folder = place.open();
  if (!folder) return;
  std::unordered_set<std::string> known;
  for (const Layer& layer : listing.layers) known.insert(layer.path);
  for (const std::string& name : folder->names(inner)) {
    const std::string path = Path{inner} / name;
    Layer layer = place.layer(path, "debris");
    const std::optional<struct stat> status = known.contains(layer.path) ? std::nullopt : folder->stat(path);
    if (!status || !is_quiet(changed_at(*status))) continue;
    layer.stamp = std::to_string(unix_nanos(changed_at(*status)));
    add_debris(listing, fmt::format("orphaned {} {:.12}", noun, name), {add_layer(listing, std::move(layer))},
               changed_at(*status),
               {"the daemon was killed while it made or removed this",
                "the daemon deletes it when it next removes an image or a cache record", true});
  }
}

}  // namespace

void add_unkept_data(const Folder& root, const ContainerdFolders& folders, const std::string& collect,
                     Listing& listing) {
  // A store that is at work has such data all the time, for moments, and its collector runs.
  const std::optional<struct stat> database = root.stat(folders.database);
  if (!database || !is_quiet(modified_at(*database))) return;

  std::vector<bool> in_item(listing.layers.size());
  for (const Item& item : listing.items) {
    for (const std::size_t layer : item.layers) in_item[layer] = true;
  }
  std::vector<std::size_t> unkept;
  TimePoint last_sign;
  for (std::size_t i = 0; i < in_item.size(); ++i) {
    const Layer& layer = listing.layers[i];
    if (in_item[i] || layer.held || layer.foreign) continue;
    unkept.push_back(i);
    last_sign = std::max(last_sign, last_changed(layer));
  }
  if (!unkept.empty() && is_quiet(last_sign)) {
    add_debris(listing, "data that waits for the collector", unkept, last_sign,
               {"a pull or a build that was cut off, and whose lease has ended", collect})
        .id = kUncollected;
  }
  add_unknown({root, folders.snapshotter}, "snapshots", "layer folder", listing);
  add_unknown({root, folders.content}, "blobs/sha256", "blob", listing);
}

std::vector<std::string> ContainerdDebris::ctr(const std::string& name_space) const {
  return {"ctr", "--address", socket_, "--namespace", name_space, "leases"};
}

/// containerd has a download open even while it waits for the registry, and a blob while it unpacks or sends it. Where
/// that cannot be seen, the lease counts as worked on.
bool ContainerdDebris::is_worked_on(const ContainerdHolder& lease, const Listing& listing) const try {
  PathMap open;
  const OwnersSocket socket{socket_, owner_.value_or(::geteuid())};
  for (const std::string& file : Daemon{socket.path()}.open_files().value_or(std::vector<std::string>{}))
    open.emplace(file, "");
  const auto is_open = [&](const Path& path) { return at_or_below(open, real_path(path)) != nullptr; };
  const ContainerdFolders folders;
  // A pull that waits for another one's download of the same layer has nothing open of its own.
  return !is_open(root_ / folders.database) ||
         (lease.download.empty() && is_open(root_ / folders.content / "ingest")) ||
         std::ranges::any_of(lease.layers, [&](std::size_t layer) { return is_open(listing.layers[layer].key()); });
} catch (const Error&) {
  return true;
}

bool ContainerdDebris::add(const ContainerdHolder& holder, Listing& listing) const {
  const bool unleased = holder.kind == ContainerdHolder::Kind::marked && !holder.download.empty();
  if (!(holder.is_transfer_lease() || unleased) || holder.layers.empty() || is_worked_on(holder, listing)) return false;
  const TimePoint last_sign = last_sign_of(holder, listing);
  if (unleased) {
    add_debris(listing, "partial download " + holder.download, holder.layers, last_sign,
               {"a client that took no lease was cut off", "containerd drops it a day after it began", true});
    return true;
  }
  const char* cause = holder.download.starts_with("tar-") ? "a load that was cancelled or killed"
                                                          : "a pull that was cancelled or killed";
  Item& item = listing.items.emplace_back(Item{
      .kind = ItemKind::debris,
      .id = id_of(holder),
      .description = describe(holder),
      .layers = holder.layers,
      .last_used = last_sign,
      .restore = Restore::unneeded,
      .arrived = last_sign,
      .debris = Debris{
          cause, fmt::format("{} delete --sync -- {}", shell_line(ctr(holder.name_space)), shell_word(holder.name)),
          owner_.has_value()}});
  if (!is_quiet(last_sign)) item.hold = in_use("its pull or load may still be going on");
  return true;
}

Removal ContainerdDebris::remove(const Item& item) const {
  const std::optional<Folder> root = Folder::open(root_);
  Listing listing;
  for (const ContainerdHolder& lease :
       root ? read_containerd_store(*root, {}, listing) : std::vector<ContainerdHolder>{}) {
    if (lease.kind != ContainerdHolder::Kind::lease || id_of(lease) != item.id) continue;
    if (!add(lease, listing) || listing.items.back().hold) return {"its pull or load has gone on"};
    checked_output(local_client(ctr(lease.name_space))({"delete", "--sync", "--", lease.name}, kRemovalTimeout),
                   "ctr leases delete");
  }
  return {};
}

std::string ContainerdDebris::collect_command() const {
  return fmt::format("{0} create --id {1} && {0} delete --sync {1}", shell_line(ctr("default")), kPassingLease);
}

void ContainerdDebris::collect() const {
  const ClientProgram leases = local_client(ctr("default"));
  leases({"create", "--id", std::string{kPassingLease}}, kQuestionTimeout);  // It may be left from an earlier try.
  checked_output(leases({"delete", "--sync", std::string{kPassingLease}}, kRemovalTimeout), "ctr leases delete");
}

}  // namespace headroom
