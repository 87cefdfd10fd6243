#include "core/inventory/projects.h"

#include <algorithm>
#include <map>

namespace headroom {
namespace {

/// Gathers the origins of what holds some bytes. What a job has shown counts over any guess.
class Claimants {
 public:
  void add(const Origin& origin) {
    for (const std::string& project : origin.projects) insert(project, known_);
    if (!origin.guessed_project.empty()) insert(origin.guessed_project, guessed_);
  }

  void add_part(const Inventory& inventory, std::size_t layer) {
    const auto part =
        inventory.part_origins.find({inventory.layers[layer].source.value_or(0), inventory.layers[layer].part_of});
    if (part != inventory.part_origins.end()) add(part->second);
  }

  Portion of(std::size_t filesystem, Bytes size) && {
    if (!known_.empty()) return {filesystem, size, std::move(known_)};
    if (!guessed_.empty()) return {filesystem, size, std::move(guessed_), true};
    return {filesystem, size, {""}};
  }

 private:
  static void insert(std::string_view name, std::vector<std::string_view>& names) {
    const auto place = std::ranges::lower_bound(names, name);
    if (place == names.end() || *place != name) names.insert(place, name);
  }

  std::vector<std::string_view> known_;
  std::vector<std::string_view> guessed_;
};

}  // namespace

std::vector<Portion> find_portions(const Inventory& inventory, const Usage& usage) {
  std::vector<Portion> portions;
  for (std::size_t i = 0; i < usage.chunks().size(); ++i) {
    const Usage::Chunk& chunk = usage.chunks()[i];
    Claimants claimants;
    for (const std::size_t holder : chunk.holders) claimants.add(inventory.items[holder].origin);
    portions.emplace_back(std::move(claimants).of(chunk.filesystem, chunk.size.bytes)).chunk = i;
  }

  std::vector<Bytes> shared(inventory.layers.size());
  for (const Share& share : inventory.shares) {
    Claimants claimants;
    for (const std::size_t layer : share.layers) {
      shared[layer] += share.size.bytes;
      claimants.add_part(inventory, layer);
    }
    if (std::ranges::any_of(share.layers, [&](std::size_t layer) { return usage.chunk_of_layer(layer).has_value(); }))
      continue;
    portions.emplace_back(std::move(claimants).of(inventory.layers[share.layers.front()].filesystem, share.size.bytes))
        .layer = share.layers.front();
  }
  for (std::size_t i = 0; i < inventory.layers.size(); ++i) {
    if (usage.chunk_of_layer(i)) continue;
    Claimants claimants;
    claimants.add_part(inventory, i);
    portions
        .emplace_back(
            std::move(claimants).of(inventory.layers[i].filesystem, inventory.layers[i].size.bytes - shared[i]))
        .layer = i;
  }
  for (std::size_t i = 0; i < inventory.filesystems.size(); ++i)
    portions.push_back(Claimants{}.of(i, inventory.filesystems[i].ballast.bytes));
  std::erase_if(portions, [](const Portion& portion) { return portion.size == Bytes{}; });
  return portions;
}

std::vector<ProjectUsage> sum_by_project(const Inventory& inventory, const std::vector<Portion>& portions) {
  std::map<std::string_view, ProjectUsage> sums;
  for (const Portion& portion : portions) {
    for (std::size_t i = 0; i < portion.projects.size(); ++i) {
      ProjectUsage& sum = sums[portion.projects[i]];
      sum.bytes += portion.part(i);
      if (portion.projects.size() == 1) sum.exclusive += portion.size;
      if (portion.guessed) sum.guessed += portion.part(i);
    }
  }
  std::vector<ProjectUsage> projects;
  for (auto& [name, sum] : sums) {
    sum.name = name;
    if (const auto share = inventory.project_shares.find(sum.name); share != inventory.project_shares.end())
      sum.share = share->second;
    projects.push_back(std::move(sum));
  }
  std::ranges::stable_sort(projects, std::greater{}, [](const ProjectUsage& each) {
    return std::pair{!each.name.empty(), each.bytes};
  });
  return projects;
}

std::vector<std::string> projects_of(const Origin& origin) {
  return origin.projects.empty() && !origin.guessed_project.empty() ? std::vector{origin.guessed_project}
                                                                    : origin.projects;
}

}  // namespace headroom
