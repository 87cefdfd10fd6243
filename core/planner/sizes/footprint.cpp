#include "core/planner/sizes/footprint.h"

#include <algorithm>

namespace headroom {
namespace {

/// An engine's databases, logs and manifests, for each build or pull.
constexpr Estimate kBookkeeping{{kib(256), 30}, {mib(1), 200}, {mib(1), 200}, Evidence::measured};

/// The disks over the course of one build.
class Timeline {
 public:
  explicit Timeline(std::size_t disks) : level_(disks), peak_(disks) {}

  void keep(std::size_t disk, const Estimate& more) {
    level_[disk] += more;
    pass(disk, {});
  }
  /// Space that is taken now and given back.
  void pass(std::size_t disk, const Estimate& more) { peak_[disk] = larger_of(peak_[disk], level_[disk] + more); }
  const Estimate& peak(std::size_t disk) const { return peak_[disk]; }

 private:
  std::vector<Estimate> level_;
  std::vector<Estimate> peak_;
};

bool keeps_blobs(const EngineState& engine) {
  return engine.kind == EngineKind::containerd || engine.kind == EngineKind::buildkit;
}

Estimate snapshot_of(const Payload& layer, const EngineState& engine) {
  return engine.copies_layers ? layer.unpacked + layer.below : layer.unpacked;
}

/// What a layer takes unpacked on compressed btrfs. That packs 128 KiB at a time, and worse than gzip, and a file
/// has its records and whole blocks.
Estimate compressed_on_disk(const Payload& layer) {
  const Bytes blob = layer.compressed.expected.bytes;
  const auto shrink = [&](Space& space, double factor, Bytes per_file) {
    space.bytes = std::min(space.bytes, blob.scaled(factor) + per_file * space.inodes) + Bytes{512} * space.inodes;
  };
  Estimate size = layer.unpacked;
  shrink(size.expected, 1.12, kib(1));
  shrink(size.high, 1.3, kib(1));
  shrink(size.firm, 1, {});
  size.evidence = std::max(size.evidence, Evidence::sampled);
  return size;
}

class Copier {
 public:
  Copier(const Runner& runner, std::uint64_t kind_nodes) : runner_{runner}, kind_nodes_{kind_nodes} {}

  Footprint run(const std::vector<const Demand*>& demands) {
    Footprint result{std::vector<Estimate>(runner_.disks.size())};
    for (const Demand* demand : demands) {
      time_ = Timeline{runner_.disks.size()};
      follow(*demand);
      for (std::size_t disk = 0; disk < result.disks.size(); ++disk) result.disks[disk] += time_.peak(disk);
    }
    result.download = download_;
    return result;
  }

 private:
  /// Whether this is the first copy of `key` in the place that `role` names.
  bool first(std::string_view role, const std::string& key) { return made_.insert(std::string{role} + key).second; }

  void follow(const Demand& demand) {
    const EngineState& engine = demand.is_pull ? runner_.image_store : runner_.builder;
    if (first("books", {})) time_.keep(engine.scratch, kBookkeeping);
    for (const Payload& payload : demand.payloads) {
      if (payload.kind == Payload::Kind::pulled && first("image", payload.image)) pull(demand, payload.image, engine);
      if (payload.kind == Payload::Kind::context) copy_context(payload, engine);
      if (payload.kind == Payload::Kind::built) build(payload, engine);
    }
    if (!demand.is_pull) export_result(demand, engine);
    if (demand.exports.load && engine.kind == EngineKind::buildkit) load(demand);
    if (kind_nodes_ > 0) load_into_kind(demand);
  }

  void write_blob(std::size_t disk, const Estimate& size) {
    time_.keep(disk, size);
    reserve_ahead(disk, size);
  }

  /// While a file grows, xfs holds up to as much again.
  void reserve_ahead(std::size_t disk, const Estimate& size) {
    if (runner_.disks[disk].preallocates) time_.keep(disk, {.high = {std::min(size.expected.bytes, gib(8))}});
  }

  void pull(const Demand& demand, const std::string& image, const EngineState& engine) {
    std::vector<const Payload*> missing;
    for (const Payload& payload : demand.payloads) {
      if (payload.image == image && !engine.present.contains(payload.key) && first("snapshot", payload.key))
        missing.push_back(&payload);
    }
    for (std::size_t i = 0; i < missing.size(); ++i) {
      const Payload& payload = *missing[i];
      const bool shrinks = runner_.disks[engine.snapshots].compresses && !engine.copies_layers;
      time_.keep(engine.snapshots, shrinks ? compressed_on_disk(payload) : snapshot_of(payload, engine));
      if (keeps_blobs(engine) && (engine.present.contains(payload.blob) || !first("blob", payload.blob))) continue;
      download_ += payload.compressed.expected.bytes;
      if (keeps_blobs(engine)) {
        write_blob(engine.blobs, payload.compressed);
        continue;
      }
      // Downloads run ahead of unpacking. docker pull drops each blob once it is unpacked; Podman, and Docker's
      // builder, drop all at the end.
      Estimate waiting;
      for (std::size_t j = engine.kind == EngineKind::podman || !demand.is_pull ? 0 : i; j < missing.size(); ++j)
        waiting += missing[j]->compressed;
      time_.pass(engine.blobs, waiting);
      reserve_ahead(engine.blobs, payload.compressed);
    }
  }

  void copy_context(const Payload& payload, const EngineState& engine) {
    if (engine.kind == EngineKind::podman || !first("context", payload.key)) return;
    Estimate size = payload.unpacked;
    if (!engine.contexts.empty()) {
      size.expected.bytes -= payload.kept;
      size.firm.bytes -= payload.kept;
    }
    time_.keep(engine.snapshots, size);
  }

  /// `size`, or what is left of it where the builder has the step.
  static Estimate unless_cached(const Estimate& size, const Payload& payload, const EngineState& engine) {
    if (!engine.present.contains(payload.record)) return size;
    return payload.record_may_miss ? Estimate{.high = size.high, .evidence = size.evidence} : Estimate{};
  }

  void build(const Payload& payload, const EngineState& engine) {
    if (!first("snapshot", payload.key)) return;
    const Estimate size = unless_cached(snapshot_of(payload, engine), payload, engine);
    time_.keep(engine.snapshots, size + unless_cached(payload.in_cache_mounts, payload, engine));
    time_.pass(engine.snapshots, unless_cached(payload.passing, payload, engine));
    // Podman commits a step through two archives and a second copy.
    if (engine.kind == EngineKind::podman) time_.pass(engine.scratch, size.scaled(3));
  }

  void export_result(const Demand& demand, const EngineState& engine) {
    const Exports& exports = demand.exports;
    const bool own_store = engine.kind == EngineKind::containerd;
    const bool image = exports.image || (exports.by_default && own_store);
    // The containerd store unpacks the exported blobs again, for the platform that it can run.
    const bool unpacks = own_store && exports.unpack && runner_.runs_natively(demand.platform);
    for (const Payload& payload : demand.payloads) {
      const bool in_cache = exports.cache == Exports::Cache::all_stages
                                ? payload.kind != Payload::Kind::context
                                : exports.cache == Exports::Cache::result && payload.in_result;
      if (in_cache && exports.local_cache && first("cache", payload.blob))
        write_blob(runner_.work_disk, payload.compressed);
      if (payload.in_result && exports.archive && first("archive", payload.blob))
        write_blob(runner_.work_disk, payload.compressed);
      if (payload.in_result && exports.files) time_.keep(runner_.work_disk, payload.unpacked);
      if (payload.kind != Payload::Kind::built || !keeps_blobs(engine)) continue;
      if ((in_cache || (payload.in_result && image)) && first("blob", payload.blob)) {
        const auto record = std::ranges::find(engine.records, payload.record, &CacheRecord::id);
        const bool exported = record != engine.records.end() && record->compressed.count > 0;
        write_blob(engine.blobs, exported ? unless_cached(payload.compressed, payload, engine) : payload.compressed);
      }
      if (payload.in_result && unpacks && first("unpacked", payload.key)) {
        time_.keep(engine.snapshots, unless_cached(snapshot_of(payload, engine), payload, engine));
      }
    }
  }

  void load(const Demand& demand) {
    const EngineState& store = runner_.image_store;
    Estimate archive;
    for (const Payload& payload : demand.payloads) {
      if (!payload.in_result) continue;
      archive += payload.compressed;
      if (store.present.contains(payload.key) || !first("loaded", payload.key)) continue;
      if (keeps_blobs(store)) write_blob(store.blobs, payload.compressed);
      if (!keeps_blobs(store) || runner_.runs_natively(demand.platform))
        time_.keep(store.snapshots, snapshot_of(payload, store));
    }
    if (!keeps_blobs(store)) time_.pass(store.scratch, archive);
  }

  /// `kind load` saves an archive, which each node imports into a store of its own, in one of the engine's volumes.
  void load_into_kind(const Demand& demand) {
    const EngineState& store = runner_.image_store;
    const auto nodes = static_cast<double>(kind_nodes_);
    Estimate archive;
    for (const Payload& payload : demand.payloads) {
      if (!payload.in_result || !first("kind", payload.key)) continue;
      time_.keep(store.scratch, payload.unpacked.scaled(nodes));
      archive += keeps_blobs(store) ? payload.compressed : payload.unpacked;
    }
    time_.keep(runner_.work_disk, archive);
    time_.pass(store.scratch, {.high = scaled(archive.high, nodes), .evidence = archive.evidence});
  }

  const Runner& runner_;
  std::uint64_t kind_nodes_;
  std::set<std::string> made_;
  Timeline time_{0};
  Bytes download_;
};

}  // namespace

Estimate Footprint::total() const {
  Estimate sum;
  for (const Estimate& disk : disks) sum += disk;
  return sum;
}

Footprint footprint(const std::vector<const Demand*>& demands, const Runner& runner, std::uint64_t kind_nodes) {
  return Copier{runner, kind_nodes}.run(demands);
}

}  // namespace headroom
