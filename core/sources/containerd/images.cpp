#include "core/sources/containerd/images.h"

#include <algorithm>
#include <map>
#include <set>

#include "oci/reference.h"

namespace headroom {
namespace {

using Kind = ContainerdHolder::Kind;
using Key = std::pair<std::string_view, std::string_view>;  ///< A namespace, and a name or target in it.

void add_record(const ContainerdHolder& record, Item& image) {
  // Each record's own labels can keep more.
  image.layers.insert(image.layers.end(), record.layers.begin(), record.layers.end());
  std::ranges::sort(image.layers);
  image.layers.erase(std::unique(image.layers.begin(), image.layers.end()), image.layers.end());
  image.last_used = std::max(image.last_used, record.updated);
  if (image.arrived == TimePoint{} || record.updated < image.arrived) image.arrived = record.updated;
}

/// A source has no port, so the image's own name gives it. With no such name, or with several ports, it stays without.
std::string repository_of(const std::string& source, const std::vector<const ContainerdHolder*>& records) {
  std::set<std::string> matches;
  for (const ContainerdHolder* record : records) {
    const std::optional<Reference> name = Reference::try_parse(record->name);
    if (!name) continue;
    const std::string& registry = name->registry;
    const std::string host = registry.ends_with(']') ? registry : registry.substr(0, registry.rfind(':'));
    if (source == host + "/" + name->repository) matches.insert(name->name());
  }
  return matches.size() == 1 ? *matches.begin() : source;
}

}  // namespace

std::vector<ContainerdImage> add_containerd_images(const std::vector<ContainerdHolder>& holders, Listing& listing) {
  std::vector<ContainerdImage> images;
  std::map<Key, std::size_t> by_target;
  std::map<Key, std::pair<const ContainerdHolder*, std::size_t>> by_name;  // The record and its item.
  for (const ContainerdHolder& record : holders) {
    if (record.kind != Kind::image) continue;
    const auto [known, added] = by_target.try_emplace({record.name_space, record.target}, images.size());
    if (added) {
      images.push_back({listing.items.size()});
      listing.items.push_back({.kind = ItemKind::image, .id = record.target});
    }
    ContainerdImage& image = images[known->second];
    image.records.push_back(&record);
    add_record(record, listing.items[image.item]);
    by_name[{record.name_space, record.name}] = {&record, image.item};
  }

  for (const auto& [position, records] : images) {
    Item& image = listing.items[position];
    for (const std::string& source : records.front()->sources)
      image.repositories.push_back(repository_of(source, records));
    if (!image.repositories.empty()) image.restore = Restore::pull;
  }
  for (const ContainerdHolder& holder : holders) {
    for (const std::string& name : holder.images) {
      const auto found = by_name.find({holder.name_space, name});
      if (found == by_name.end()) continue;
      const auto [record, item] = found->second;
      if (holder.kind != Kind::image) {
        listing.items[item].hold = in_use("containerd keeps it for " + holder.name);
      } else if (record->expires() && record->target != holder.target) {
        // The collector would take it along with the image that keeps it, whatever else holds it.
        listing.items[item].parents.push_back(by_name.at({holder.name_space, holder.name}).second);
      }
    }
  }
  return images;
}

}  // namespace headroom
