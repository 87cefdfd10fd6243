#include "core/planner/host_facts.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/eviction/executor.h"
#include "core/expand/spare.h"
#include "core/planner/steps/step_text.h"
#include "oci/reference.h"
#include "os/btrfs.h"
#include "os/resources.h"

namespace headroom {
namespace {

using ItemFacts = Inventory::ItemFacts;

constexpr const char* kUsualRoot = "/var/lib/docker";

/// Numbers the filesystems that the answer mentions.
class DiskList {
 public:
  std::size_t add(const Path& path) { return filesystems_.add(path); }
  Json to_json() const {
    return Json::array(filesystems_.all(), [](const Filesystem& filesystem) {
      const Space available{filesystem.available.bytes,
                            filesystem.size.inodes > 0 ? filesystem.available.inodes : kUnlimited};
      return Json::object({{"id", filesystem.id},
                           {"mount", filesystem.mount.native()},
                           {"type", filesystem.type},
                           {"compresses", compresses(filesystem)},
                           {"available", Json::pair(available)}});
    });
  }

 private:
  Filesystems filesystems_;
};

/// A record's layers without those of the records below it.
std::vector<std::size_t> own_layers(const Inventory& inventory, const ItemFacts& record) {
  std::set<std::size_t> layers{record.layers.begin(), record.layers.end()};
  for (const std::size_t parent : record.parents) {
    for (const std::size_t layer : inventory.items[parent].layers) layers.erase(layer);
  }
  return {layers.begin(), layers.end()};
}

Json record_json(const Inventory& inventory, const ItemFacts& record, const Engine& engine) {
  Space size;
  Bytes compressed;
  for (const std::size_t index : own_layers(inventory, record)) {
    const Inventory::LayerFacts& layer = inventory.layers[index];
    if (layer.form == LayerForm::blob) compressed = std::max(compressed, layer.size.bytes);
    if (layer.form == LayerForm::snapshot && layer.size.bytes > size.bytes) size = layer.size;
  }
  std::vector<std::string> parents;
  for (const std::size_t parent : record.parents) {
    parents.push_back(inventory.items[parent].id);
    for (const std::size_t index : own_layers(inventory, inventory.items[parent])) {
      const Inventory::LayerFacts& layer = inventory.layers[index];
      if (layer.form == LayerForm::snapshot && !layer.content.empty()) parents.push_back(layer.content);
      if (layer.form == LayerForm::snapshot && engine.copies_layers) size = size - layer.size;
    }
  }
  return Json::object({{"id", record.id},
                       {"description", record.description},
                       {"parents", parents},
                       {"size", Json::pair(size)},
                       {"compressed", compressed},
                       {"last_used", unix_nanos(record.last_used)}});
}

Json image_json(const Inventory& inventory, const ItemFacts& image) {
  Json::Members snapshots;
  for (const std::size_t index : image.layers) {
    const Inventory::LayerFacts& layer = inventory.layers[index];
    if (layer.form == LayerForm::snapshot && !layer.content.empty())
      snapshots.emplace_back(layer.content, Json::pair(layer.size));
  }
  return Json::object({{"names", image.names}, {"snapshots", Json::object(snapshots)}});
}

Json engine_json(const Inventory& inventory, std::size_t source, DiskList& disks) {
  const Engine& engine = *inventory.sources[source].engine;
  std::vector<std::string> present;
  for (const Inventory::LayerFacts& layer : inventory.layers) {
    if (layer.source == source && !layer.content.empty()) present.push_back(layer.content);
  }
  std::vector<Json> records;
  std::vector<Json> images;
  for (const ItemFacts& item : inventory.items) {
    if (item.source != source) continue;
    if (item.kind == ItemKind::build_cache) records.push_back(record_json(inventory, item, engine));
    if (item.kind == ItemKind::image && !item.names.empty()) images.push_back(image_json(inventory, item));
  }
  return Json::object({{"name", inventory.sources[source].name},
                       {"kind", engine_name(engine.kind)},
                       {"snapshots", disks.add(engine.snapshots)},
                       {"blobs", disks.add(engine.blobs)},
                       {"scratch", disks.add(engine.scratch)},
                       {"copies_layers", engine.copies_layers},
                       {"always_unpacks", engine.always_unpacks},
                       {"present", present},
                       {"records", Json::array(records)},
                       {"images", Json::array(images)}});
}

EngineState engine_of(const Json& json) {
  const std::vector<std::string> present = json["present"].strings();
  EngineState engine{parse_engine(json["kind"].string()),
                     json["snapshots"].bytes().count,
                     json["blobs"].bytes().count,
                     json["scratch"].bytes().count,
                     {present.begin(), present.end()}};
  engine.copies_layers = json["copies_layers"].boolean();
  engine.always_unpacks = json["always_unpacks"].boolean();
  for (const Json& record : json["records"].elements()) {
    const std::string description = record["description"].string();
    if (description.starts_with("local source for ")) engine.contexts.push_back(record["size"].space().bytes);
    engine.present.insert(record["id"].string());
    engine.records.push_back({record["id"].string(), step_text(description), record["parents"].strings(),
                              record["size"].space(), record["compressed"].bytes(),
                              from_unix_nanos(record["last_used"].integer())});
  }
  std::ranges::stable_sort(engine.records, std::greater{}, &CacheRecord::last_used);
  for (const Json& image : json["images"].elements()) {
    std::vector<EngineState::Snapshot> snapshots;
    for (const auto& [chain, size] : image["snapshots"].members()) snapshots.push_back({chain, size.space()});
    for (const std::string& name : image["names"].strings()) {
      if (const std::optional<Reference> reference = Reference::try_parse(name))
        engine.images[reference->string()] = snapshots;
    }
  }
  return engine;
}

/// A container builder's source is named after its container: "buildx_buildkit_NAME0@unix://…".
bool is_builder_named(const std::string& source, const std::string& name) {
  return source == name || source.starts_with(fmt::format("buildx_buildkit_{}0@", name));
}

void choose_engines(const std::vector<Json>& engines, const std::string& builder, std::optional<EngineKind> kind,
                    Runner& runner) {
  const auto is_buildkit = [](const Json& engine) {
    return parse_engine(engine["kind"].string()) == EngineKind::buildkit;
  };
  if (!builder.empty()) kind = EngineKind::buildkit;
  const auto store = std::ranges::find_if_not(engines, is_buildkit);
  if (!engines.empty()) runner.builder = engine_of(store != engines.end() ? *store : engines.front());
  if (store != engines.end()) runner.image_store = runner.builder;
  if (!kind) return;
  const auto chosen = std::ranges::find_if(engines, [&](const Json& engine) {
    return parse_engine(engine["kind"].string()) == kind &&
           (builder.empty() || is_builder_named(engine["name"].string(), builder));
  });
  if (chosen == engines.end()) return runner.use_empty_builder(*kind);
  runner.builder = engine_of(*chosen);
  if (kind != EngineKind::buildkit) runner.image_store = runner.builder;
}

/// The items that must stay for the ids, chain IDs and blobs in `keep` to stay.
std::set<std::size_t> items_with(const std::set<std::string>& keep, const Inventory& inventory, const Usage& usage,
                                 const Holds& holds) {
  // One holder keeps a layer, so of the images on a base only the smallest has to stay.
  std::set<std::size_t> items;
  const auto cost = [&](std::size_t item) {
    return items.contains(item) || (holds[item] && !holds[item]->yields) ? Bytes{} : usage.held_by(item).bytes;
  };
  std::map<std::size_t, std::size_t> cheapest;
  for (std::size_t item = 0; item < inventory.items.size(); ++item) {
    if (keep.contains(inventory.items[item].id)) items.insert(item);
    for (const std::size_t layer : inventory.items[item].layers) {
      if (!keep.contains(inventory.layers[layer].content) || inventory.layers[layer].held) continue;
      std::size_t& holder = cheapest.try_emplace(layer, item).first->second;
      if (cost(item) < cost(holder)) holder = item;
    }
  }
  for (const auto& [layer, item] : cheapest) items.insert(item);
  return items;
}

}  // namespace

Json answer_facts(Host& host, const Json& parameters) {
  const Inventory inventory = host.scan(Purpose::account);
  DiskList disks;
  std::vector<Json> engines;
  std::vector<std::string> problems;
  for (std::size_t i = 0; i < inventory.sources.size(); ++i) {
    const Inventory::SourceFacts& source = inventory.sources[i];
    if (source.engine) engines.push_back(engine_json(inventory, i, disks));
    if (source.problem && !source.is(SourceKind::Role::scratch) && !source.is(SourceKind::Role::blobs))
      problems.push_back(*source.problem);
  }
  const std::size_t work = disks.add(parameters["folder"].string());
  const std::size_t usual = engines.empty() ? disks.add(kUsualRoot) : engines.front()["scratch"].bytes().count;
  const Resources resources = read_resources();
  const std::optional<SpareRoom> spare = find_spare_room(host.config(), inventory);
  return Json::object({{"disks", disks.to_json()},
                       {"work", work},
                       {"usual", usual},
                       {"engines", Json::array(engines)},
                       {"problems", problems},
                       {"spare", spare ? spare->describe() : ""},
                       {"emulates", to_string(resources.emulated, ",")},
                       {"memory", resources.memory},
                       {"cpus", resources.cpus},
                       {"gpus", resources.gpus.size()}});
}

ThisHost ask_facts(const AskHost& ask, const std::string& builder, std::optional<EngineKind> kind) {
  std::error_code gone;
  const Path folder = std::filesystem::current_path(gone);
  const Json facts = ask(kFactsOperation, Json::object({{"folder", gone ? "/" : folder.native()}}));
  const std::size_t usual = facts["usual"].bytes().count;
  const EngineState none{EngineKind::containerd, usual, usual, usual};
  ThisHost host{.runner = {.name = "this host",
                           .emulates = parse_platforms(facts["emulates"].string()),
                           .work_disk = facts["work"].bytes().count,
                           .builder = none,
                           .image_store = none,
                           .memory = facts["memory"].bytes(),
                           .cpus = facts["cpus"].number(),
                           .gpus = facts["gpus"].bytes().count},
                .has_engine = !facts["engines"].elements().empty(),
                .problems = facts["problems"].strings(),
                .spare = facts["spare"].string()};
  for (const Json& disk : facts["disks"].elements()) {
    host.runner.disks.push_back({disk["id"].string(), disk["mount"].string(), disk["available"].space(),
                                 disk["type"].string() == "xfs", disk["compresses"].boolean()});
  }
  choose_engines(facts["engines"].elements(), builder, kind, host.runner);
  return host;
}

Json answer_prune(Host& host, const Json& parameters) {
  const Inventory inventory = host.scan(Purpose::decide);
  const Usage usage{inventory};
  KeepRules rules = host.keep_rules();
  const std::vector<std::string> keep = parameters["keep"].strings();
  rules.needed = items_with({keep.begin(), keep.end()}, inventory, usage, find_holds(inventory, rules));
  const Holds holds = find_holds(inventory, rules);

  const Spaces most = usage.freed_by(unheld(holds));
  PruneGoal goal;
  Json::Members by_id;
  for (std::size_t i = 0; i < inventory.filesystems.size(); ++i) {
    goal.wanted.push_back(parameters["wanted"][inventory.filesystems[i].id].space());
    by_id.emplace_back(inventory.filesystems[i].id, Json::pair(most[i]));
  }
  const auto removal_json = [&](const PrunePlan::Step& step) {
    const RemovalRecord removal = record_of(step, inventory);
    return Json::object({{"source", removal.source},
                         {"kind", to_string(removal.kind)},
                         {"id", removal.id},
                         {"name", removal.name},
                         {"planned", Json::pair(removal.planned)},
                         {"reason", removal.reason}});
  };
  return Json::object({{"most", Json::object(by_id)},
                       {"removals", Json::array(plan_prune(inventory, usage, holds, goal).steps, removal_json)}});
}

PruneOffer ask_prune(const AskHost& ask, const Runner& runner, const std::set<std::string>& keep,
                     const std::vector<Space>& wanted) {
  Json::Members by_id;
  for (std::size_t i = 0; i < wanted.size(); ++i) by_id.emplace_back(runner.disks[i].id, Json::pair(wanted[i]));
  const Json answer = ask(kPruneOperation, Json::object({{"keep", keep}, {"wanted", Json::object(by_id)}}));
  PruneOffer offer;
  for (const Disk& disk : runner.disks) offer.most.push_back(answer["most"][disk.id].space());
  for (const Json& removal : answer["removals"].elements()) {
    offer.removals.push_back({{},
                              removal["source"].string(),
                              parse_item_kind(removal["kind"].string()),
                              removal["id"].string(),
                              removal["name"].string(),
                              removal["planned"].space(),
                              removal["reason"].string()});
  }
  return offer;
}

}  // namespace headroom
