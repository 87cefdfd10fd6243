#include <algorithm>
#include <unordered_map>

#include "core/sources/buildkit/build_history.h"
#include "core/sources/buildkit/cache_records.h"
#include "core/sources/containerd/images.h"
#include "core/sources/docker/stores.h"
#include "oci/reference.h"

namespace headroom {
namespace {

using Kind = ContainerdHolder::Kind;

constexpr std::string_view kRecords = "buildkit/containerd-overlayfs/metadata_v2.db";

void set_owner(const std::vector<std::size_t>& layers, const char* owner, Listing& listing) {
  for (const std::size_t layer : layers) listing.layers[layer].owner = owner;
}

void add_images(const std::vector<ContainerdHolder>& holders, const CacheRecords& cache, const Pushes& pushes,
                Listing& listing) {
  std::unordered_map<std::string, std::size_t> positions;
  std::map<std::size_t, std::string> parents;
  for (const auto& [position, records] : add_containerd_images(holders, listing)) {
    Item& image = listing.items[position];
    positions[image.id] = position;
    for (const ContainerdHolder* record : records) {
      if (!record->name.starts_with("moby-dangling@")) image.names.push_back(familiar_name(record->name));
      for (const std::size_t top : record->tops) {
        image.last_used = std::max(image.last_used, cache.last_read(top));
        image.uses = std::max(image.uses, cache.read_count(top));
      }
      const auto parent = record->labels.find("org.mobyproject.image.parent");
      if (parent != record->labels.end()) parents[position] = parent->second;
    }
    sort_image_names(image);
    if (const auto pushed = pushes.find(image.id); pushed != pushes.end()) {
      image.pushed_by_build = true;
      image.restore = Restore::pull;
      for (const std::string& repository : pushed->second) {
        if (std::ranges::count(image.repositories, repository) == 0) image.repositories.push_back(repository);
      }
    }
    if (image.restore != Restore::pull && image.names.empty()) image.restore = Restore::rebuild;
    set_owner(image.layers, "images", listing);
  }
  for (const auto& [child, id] : parents) {
    if (const auto parent = positions.find(id); parent != positions.end())
      listing.items[child].parents.push_back(parent->second);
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

void list_containerd_store(const Folder& root, const Folder& containerd_root, const std::string& name_space,
                           const DockerLiveFacts& live, const ContainerdDebris& debris, Listing& listing) {
  std::vector<ContainerdHolder> holders = read_containerd_store(containerd_root, {}, listing);
  CacheRecords records{root, kRecords, listing};
  const bool building = records.mark_in_use(live.records_in_use);
  if (live.fragile_at) records.hold_source_stages();
  if (live.fragile_at && records.prune_may_fail_a_build(*live.fragile_at)) {
    for (Item& record : listing.items)
      record.hold = record.hold.value_or(Hold{Hold::Kind::may_fail_a_build, std::string{kMayFailABuild}});
  }

  for (const ContainerdHolder& holder : holders) {
    const bool ours = holder.name_space == name_space;
    if (ours && holder.kind == Kind::image) continue;
    if (ours && records.hold(holder)) {
      set_owner(holder.layers, "build-cache", listing);
      continue;
    }
    // Each removal begins with the call that ends these.
    if (ours && holder.is_lapsed_build_lease(building)) continue;
    if (ours && debris.add(holder, listing)) continue;
    const bool foreign = !ours && holder.name_space != name_space + "_history";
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
  std::erase_if(holders, [&](const ContainerdHolder& holder) { return holder.name_space != name_space; });
  // BuildKit marks only the layers that it pushes, and those may be shared with an image that it never pushed.
  add_images(holders, records, read_pushes(root, "buildkit/history_c8d.db"), listing);
  add_unkept_data(containerd_root, {}, "docker builder prune --force --filter id=none", listing);

  std::vector<std::string> except{"rootfs"};
  if (const Path inner = containerd_root.path().lexically_relative(root.path()); !inner.native().starts_with("..")) {
    except.push_back(inner);
  }
  list_docker_root(root, std::move(except), live, listing);
}

}  // namespace headroom
