#include "store/cache/compact.h"

#include <algorithm>

#include "store/cache/pack_writer.h"
#include "store/cache/recipe.h"

namespace headroom::cache {
namespace {

using Keys = std::vector<std::int64_t>;

constexpr double kRoutineUnusedShare = 0.1;

struct PackUse {
  PackId id = 0;
  std::uint64_t live_bytes = 0;
  Keys dead;  ///< Pieces that the index has in this pack, and no recipe needs.
};

/// Sorted. Throws if a recipe is damaged, as what it needs is then unknown.
Keys needed_keys(Cache::Parts& parts, const std::vector<Digest>& recipes) {
  Keys needed;
  Keys fresh;
  const auto merge = [&] {
    std::ranges::sort(fresh);
    const auto middle = needed.insert(needed.end(), fresh.begin(), std::unique(fresh.begin(), fresh.end()));
    std::inplace_merge(needed.begin(), middle, needed.end());
    needed.erase(std::unique(needed.begin(), needed.end()), needed.end());
    fresh.clear();
  };
  for (const Digest& digest : recipes) {
    const Recipe recipe{File::open(parts.blobs.path(Form::recipe, digest)).value()};
    std::ranges::copy(recipe.piece_keys(), std::back_inserter(fresh));
    if (fresh.size() > needed.size() / 2) merge();
  }
  merge();
  return needed;
}

/// Those with the least to copy come first, so that on a full disk each makes room for the next.
std::vector<PackUse> survey_packs(Cache::Parts& parts, const Keys& needed) {
  std::map<PackId, PackUse> packs;
  for (const PackId id : packs_on_disk(parts.root)) packs[id];
  std::size_t found = 0;
  parts.pieces.index().for_each([&](const IndexedPiece& piece) {
    PackUse& use = packs[piece.place.pack];
    if (std::ranges::binary_search(needed, piece.key)) {
      use.live_bytes += piece.size;
      ++found;
    } else {
      use.dead.push_back(piece.key);
    }
  });
  // A pack that the index does not know may be the one that has the missing piece.
  if (found != needed.size()) throw damaged(parts.root.index(), "it lacks pieces that recipes need");
  std::vector<PackUse> uses;
  for (auto& [id, use] : packs) {
    use.id = id;
    uses.push_back(std::move(use));
  }
  std::ranges::stable_sort(uses, {}, &PackUse::live_bytes);
  return uses;
}

/// The frame with only those of its pieces that the index has there.
EncodedFrame indexed_part(Cache::Parts& parts, const Pack& pack, FrameAddress place) {
  const Frame frame = pack.read(place.frame);
  Keys keys;
  for (const Piece& piece : frame.pieces()) keys.push_back(piece.id.key());
  const std::vector<std::optional<FrameAddress>> places = parts.pieces.index().find(keys);
  if (std::ranges::count(places, place) == std::ssize(keys)) return pack.read_encoded(place.frame);
  FrameBuilder builder;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (places[i] == place) builder.add(frame.pieces()[i]);
  }
  return builder.encode();
}

void rewrite(Cache::Parts& parts, const Pack& pack, const PackUse& use) {
  std::vector<EncodedFrame> frames;
  std::uint64_t kept = 0;
  for (std::uint32_t number = 0; number < pack.frames(); ++number) {
    frames.push_back(unless_damaged([&] { return indexed_part(parts, pack, {use.id, number}); }));
    kept += frames.back().piece_bytes;
  }
  const Path path = pack_path(parts.root, use.id);
  if (kept != use.live_bytes) throw damaged(path, "pieces that are in use cannot be read");
  parts.root.write(path, encode_pack(frames));
}

void compact_pack(Cache::Parts& parts, const PackUse& use, Compaction compaction) {
  const Path path = pack_path(parts.root, use.id);
  if (use.live_bytes == 0) {
    parts.pieces.index().forget(use.dead);
    remove_entry(path);
    return;
  }
  const std::optional<Pack> pack = Pack::open(path);
  if (!pack) throw damaged(path, "it is missing");
  const Bytes total{pack->piece_bytes()};
  const Bytes tolerated = compaction == Compaction::routine ? total.scaled(kRoutineUnusedShare) : Bytes{};
  if (total - Bytes{use.live_bytes} <= tolerated) return;
  parts.pieces.index().forget(use.dead);
  rewrite(parts, *pack, use);
}

/// Runs `step`. If the disk is full, gives up the reserve and runs it again. Damage becomes a warning.
template <typename Step>
void attempt(const CacheFolder& root, std::vector<std::string>& warnings, Step step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::corrupt) {
      warnings.push_back(error.describe());
      return;
    }
    if (error.kind() != ErrorKind::disk_full || !remove_entry(root.reserve())) throw;
    sync_folder(root.path());  // Some filesystems hand the blocks out again only after this.
    attempt(root, warnings, step);
  }
}

/// Tells apart any two states between which a piece may have lost its last use.
Digest fingerprint(const CacheFolder& root) {
  Hasher hasher;
  for (const Path& folder : {root.recipes(), root.packs()}) {
    for (const std::string& name : names_in(folder)) hasher.add(name);
  }
  return hasher.finish();
}

}  // namespace

std::vector<std::string> compact(Cache::Parts& parts, Compaction compaction, const std::stop_token& stop) {
  std::vector<std::string> warnings;
  if (!status_of(parts.root.index()) && names_in(parts.root.packs()).empty()) return warnings;
  if (compaction == Compaction::routine && parts.compacted == fingerprint(parts.root)) return warnings;

  const std::vector<Digest> recipes = digests_in(parts.root.recipes());
  std::vector<PackUse> uses;
  attempt(parts.root, warnings, [&] {
    parts.pieces.index().forget_packs_except(recipes);
    uses = survey_packs(parts, needed_keys(parts, recipes));
  });
  for (const PackUse& use : uses) {
    if (stop.stop_requested()) return warnings;
    attempt(parts.root, warnings, [&] { compact_pack(parts, use, compaction); });
  }
  attempt(parts.root, warnings, [&] { parts.pieces.index().shrink(); });
  keep_reserve(parts.root);
  if (warnings.empty()) parts.compacted = fingerprint(parts.root);
  return warnings;
}

}  // namespace headroom::cache
