#include "core/reports/tiles.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace headroom {
namespace {

constexpr std::size_t kMostProjects = 20;
constexpr std::size_t kMostTiles = 60;
constexpr std::size_t kHoldersNamed = 3;
/// An image that has no more than this to itself is the base of those that share with it.
constexpr Bytes kManifests = kib(256);

/// What a tile stands for: the item that some bytes came with, or else their owner and their container or volume.
struct Subject {
  std::optional<std::size_t> item;
  bool is_common_base = false;  ///< The item only has these bytes in common with others like it.
  std::string_view owner;
  std::string_view part;

  auto operator<=>(const Subject&) const = default;
};

struct Sum {
  Bytes size;
  const std::vector<std::size_t>* holders = nullptr;  ///< Of its most widely held chunk.
};

class Tiler {
 public:
  Tiler(const Inventory& inventory, const Usage& usage, const Holds& holds)
      : inventory_{inventory}, usage_{usage}, holds_{holds} {
    for (const Inventory::SourceFacts& source : inventory.sources) {
      for (const ContainerFacts& container : source.containers) container_names_[container.id] = container.name;
    }
  }

  /// An item also holds all that lies beneath its own layers, so bytes came with their smallest holder.
  Subject subject_of(const Portion& portion) const {
    if (portion.layer) {
      const Layer& layer = inventory_.layers[*portion.layer];
      return {.owner = layer.owner, .part = layer.owner == "metadata" ? std::string_view{} : layer.part_of};
    }
    if (!portion.chunk) return {.owner = "ballast"};
    const std::vector<std::size_t>& holders = usage_.chunks()[*portion.chunk].holders;
    const std::size_t first = std::ranges::min(holders, {}, [&](std::size_t holder) {
      const Item& item = inventory_.items[holder];
      // The records of a base's layers say less than its image does.
      const bool is_base_layer = item.kind == ItemKind::build_cache && item.title.starts_with("base layer of");
      return std::tuple{item.debris.has_value(), is_base_layer, item.layers.size(), item.names.empty()};
    });
    const auto is_image = [&](std::size_t holder) { return inventory_.items[holder].kind != ItemKind::build_cache; };
    return {first, is_image(first) && std::ranges::count_if(holders, is_image) > 1 &&
                       total(usage_.freed_by({&first, 1})).bytes > kManifests};
  }

  std::vector<Tile> tiles_of(const std::map<Subject, Sum>& sums) const {
    std::vector<std::pair<Subject, Sum>> parts{sums.begin(), sums.end()};
    std::ranges::stable_sort(parts, std::greater{}, [](const auto& part) { return part.second.size; });
    const std::size_t shown = std::min(parts.size(), kMostTiles);
    std::vector<Tile> tiles;
    for (const auto& [subject, sum] : std::span{parts}.first(shown)) tiles.push_back(tile_of(subject, sum));
    if (shown == parts.size()) return tiles;
    Tile& rest =
        tiles.emplace_back(Tile{.form = Tile::Form::rest, .name = counted(parts.size() - shown, "smaller part")});
    for (const auto& [subject, sum] : std::span{parts}.subspan(shown)) rest.size += sum.size;
    return tiles;
  }

 private:
  Tile tile_of(const Subject& subject, const Sum& sum) const {
    if (!subject.item) {
      const auto container = container_names_.find(subject.part);
      const std::string_view name = container != container_names_.end() ? container->second
                                    : subject.part.empty()              ? subject.owner
                                                                        : subject.part;
      return {Tile::Form::own, sum.size, std::string{subject.owner}, std::string{name},
              "stays: headroom never removes this"};
    }
    const Item& item = inventory_.items[*subject.item];
    const std::optional<Hold>& hold = holds_[*subject.item];
    Tile tile{Tile::Form::own, sum.size, to_string(item.kind), (subject.is_common_base ? "base of " : "") + item.name(),
              hold ? "stays: " + hold->reason : "may be pruned"};
    std::vector<std::string> others;
    std::size_t count = 0;
    for (const std::size_t holder : *sum.holders) {
      // The steps that a step was built on, and those of an image, are not others who share it.
      if (holder == *subject.item || inventory_.items[holder].kind == ItemKind::build_cache) continue;
      if (++count <= kHoldersNamed) others.push_back(inventory_.items[holder].name());
    }
    if (count == 0) return tile;
    if (count > others.size()) others.push_back(fmt::format("{} more", count - others.size()));
    if (count > 1 || item.kind != ItemKind::build_cache) tile.form = Tile::Form::shared;
    tile.note = fmt::format("also in {}; {}", join(others, ", "), tile.note);
    return tile;
  }

  const Inventory& inventory_;
  const Usage& usage_;
  const Holds& holds_;
  std::map<std::string_view, std::string_view> container_names_;
};

}  // namespace

std::vector<ProjectTiles> draw_tiles(const Inventory& inventory, const Usage& usage, const Holds& holds) {
  const std::vector<Portion> portions = find_portions(inventory, usage);
  std::vector<ProjectTiles> projects;
  std::map<std::string, std::size_t, std::less<>> positions;
  for (const ProjectUsage& project : sum_by_project(inventory, portions)) {
    if (project.name.empty() || projects.size() <= kMostProjects) {
      projects.push_back({project});
    } else {
      ProjectTiles& smaller = projects.back();
      smaller.project = {{},
                         smaller.project.bytes + project.bytes,
                         smaller.project.exclusive + project.exclusive,
                         smaller.project.guessed + project.guessed};
      ++smaller.stands_for;
    }
    positions[project.name] = projects.size() - 1;
  }

  const Tiler tiler{inventory, usage, holds};
  std::vector<std::map<Subject, Sum>> sums(projects.size());
  for (const Portion& portion : portions) {
    const Subject subject = tiler.subject_of(portion);
    const std::vector<std::size_t>* holders = portion.chunk ? &usage.chunks()[*portion.chunk].holders : nullptr;
    for (std::size_t i = 0; i < portion.projects.size(); ++i) {
      Sum& sum = sums[positions.find(portion.projects[i])->second][subject];
      sum.size += portion.part(i);
      if (sum.holders == nullptr || holders->size() > sum.holders->size()) sum.holders = holders;
    }
  }
  for (std::size_t i = 0; i < projects.size(); ++i) projects[i].tiles = tiler.tiles_of(sums[i]);
  return projects;
}

}  // namespace headroom
