#include <algorithm>
#include <unordered_map>

#include "core/sources/buildkit/build_history.h"
#include "core/sources/buildkit/cache_records.h"
#include "core/sources/containerd/store.h"
#include "core/sources/docker/stores.h"
#include "oci/reference.h"

namespace headroom {
namespace {

using Kind = ContainerdHolder::Kind;

constexpr std::string_view kNamespace = "moby";
constexpr std::string_view kRecords = "buildkit/containerd-overlayfs/metadata_v2.db";

void set_owner(const std::vector<std::size_t>& layers, const char* owner, Listing& listing) {
  for (const std::size_t layer : layers) listing.layers[layer].owner = owner;
}

/// containerd has a record for each name; Docker's image is all those with one target.
void add_images(const std::vector<ContainerdHolder>& holders, const CacheRecords& records,
                const std::set<std::string>& pushed, Listing& listing) {
  std::unordered_map<std::string, std::size_t> positions;
  std::map<std::size_t, std::string> parents;
  for (const ContainerdHolder& holder : holders) {
    if (holder.kind != Kind::image || holder.name_space != kNamespace) continue;
    const auto [known, added] = positions.try_emplace(holder.target, listing.items.size());
    if (added) listing.items.push_back({.kind = ItemKind::image, .id = holder.target, .layers = holder.layers});
    Item& image = listing.items[known->second];
    if (!holder.name.starts_with("moby-dangling@")) image.names.push_back(familiar_name(holder.name));
    sort_image_names(image);
    image.pushed_by_build = pushed.contains(holder.target);
    image.restore = holder.from_registry || image.pushed_by_build ? Restore::pull
                    : image.names.empty()                         ? Restore::rebuild
                                                                  : Restore::never;
    image.last_used = std::max(image.last_used, holder.updated);
    if (added || holder.updated < image.arrived) image.arrived = holder.updated;
    for (const std::size_t top : holder.tops) {
      image.last_used = std::max(image.last_used, records.last_read(top));
      image.uses = std::max(image.uses, records.read_count(top));
    }
    const auto parent = holder.labels.find("org.mobyproject.image.parent");
    if (parent != holder.labels.end()) parents[known->second] = parent->second;
    set_owner(holder.layers, "images", listing);
  }
  for (const auto& [child, id] : parents) {
    if (const auto parent = positions.find(id); parent != positions.end())
      listing.items[child].parents = {parent->second};
  }
}

}  // namespace

bool records_must_wait(const Folder& root, const std::set<std::string>& in_use, TimePoint now) {
  if (in_use.empty()) return false;
  Listing listing;
  CacheRecords records{root, kRecords, listing};
  records.mark_in_use([&] { return in_use; });
  return records.prune_may_fail_a_build(now);
}

void list_containerd_store(const Folder& root, const Folder& containerd_root, const DockerLiveFacts& live,
                           Listing& listing) {
  const std::vector<ContainerdHolder> holders = read_containerd_store(containerd_root, {}, listing);
  CacheRecords records{root, kRecords, listing};
  const bool building = records.mark_in_use(live.records_in_use);
  if (live.fragile_at) records.hold_source_stages();
  if (live.fragile_at && records.prune_may_fail_a_build(*live.fragile_at)) {
    for (Item& record : listing.items)
      record.hold = record.hold.value_or(Hold{Hold::Kind::may_fail_a_build, std::string{kMayFailABuild}});
  }

  for (const ContainerdHolder& holder : holders) {
    const bool ours = holder.name_space == kNamespace;
    if (ours && holder.kind == Kind::image) continue;
    if (ours && records.hold(holder)) {
      set_owner(holder.layers, "build-cache", listing);
      continue;
    }
    // Each removal begins with the call that ends these.
    if (ours && holder.is_lapsed_build_lease(building)) continue;
    const bool foreign = !holder.name_space.starts_with(kNamespace);
    for (const std::size_t layer : holder.layers)
      (foreign ? listing.layers[layer].foreign : listing.layers[layer].held) = true;
    const auto is_holder = [&](const DockerContainer& container) { return container.id == holder.name; };
    if (foreign) {
      set_owner(holder.layers, "other-namespaces", listing);
    } else if (!ours) {
      set_owner(holder.layers, "metadata", listing);  // The history of builds.
    } else if (holder.kind == Kind::container || std::ranges::any_of(live.containers, is_holder)) {
      set_owner(holder.tops, "containers", listing);
      for (const std::size_t top : holder.tops) listing.layers[top].part_of = holder.name;
    }
  }
  // BuildKit marks only the layers that it pushes, and those may be shared with an image that it never pushed.
  add_images(holders, records, pushed_digests(root, "buildkit/history_c8d.db"), listing);

  std::vector<std::string> except{"rootfs"};
  if (const Path inner = containerd_root.path().lexically_relative(root.path()); !inner.native().starts_with("..")) {
    except.push_back(inner);
  }
  list_docker_root(root, std::move(except), listing);
}

}  // namespace headroom
