#include "core/dedupe/copies.h"

#include <algorithm>
#include <span>

#include "core/dedupe/hashes.h"

namespace headroom {
namespace {

/// 32 MB of copies.
constexpr std::uint64_t kFilesPerRound = 1'000'000;

/// Shared storage has this bit, and a file's own, which is named by its place, has not.
constexpr std::uint64_t kSharedBit = 1ULL << 63;

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  const std::uint64_t product = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
  return product ^ (product >> 29);
}

std::uint64_t storage_of(const FileRecord& file, FilePosition place) {
  if (is_settled(file)) return Copy::kSettled;
  return shared_storage(file).value_or(((std::uint64_t{place.layer} + 1) << 32) | place.file);
}

/// The hashed files whose content falls to one of `rounds` equal parts.
std::vector<Copy> collect_copies(const Pool& pool, std::uint64_t round, std::uint64_t rounds) {
  std::vector<Copy> copies;
  for (std::uint32_t layer = 0; layer < pool.layers.size(); ++layer) {
    if (pool.stopped()) return {};
    const std::vector<FileRecord> files = pool.files(layer);
    for (std::uint32_t i = 0; i < files.size(); ++i) {
      const std::optional<std::uint64_t> content = content_of(files[i]);
      if (!content || *content % rounds != round) continue;
      copies.push_back({*content, files[i].size, storage_of(files[i], {layer, i}), {layer, i}});
    }
  }
  return copies;
}

/// Takes off the front of `rest` the copies that are `alike` its first.
template <typename Alike>
std::span<const Copy> take_run(std::span<const Copy>& rest, Alike alike) {
  const auto end = std::ranges::find_if(rest, [&](const Copy& copy) { return !alike(rest.front(), copy); });
  const std::span<const Copy> run{rest.begin(), end};
  rest = rest.subspan(run.size());
  return run;
}

void plan_content(std::span<const Copy> copies, Bytes block, SharingPlan& plan) {
  std::span<const Copy> kept;
  std::uint64_t storages = 0;
  for (std::span<const Copy> rest = copies; !rest.empty(); ++storages) {
    const auto run = take_run(rest, [](const Copy& a, const Copy& b) { return a.storage == b.storage; });
    if (kept.empty() || (kept.front().storage != Copy::kSettled && run.size() > kept.size())) kept = run;
  }
  for (const Copy& copy : copies) {
    if (copy.storage != kept.front().storage) plan.steps.push_back({copy.place, kept.front().place});
  }
  const std::uint64_t blocks = (copies.front().size.count + block.count - 1) / block.count;
  plan.freed += block * blocks * (storages - 1);
}

}  // namespace

std::optional<std::uint64_t> shared_storage(const FileRecord& file) {
  std::uint64_t hash = 0;
  std::uint64_t next = 0;
  Bytes covered;
  for (const SharedRange& range : file.shared) {
    if (range.kind == SharedRange::Kind::inode) return mix(1, range.start) | kSharedBit;
    // Two files may report the same blocks in different pieces.
    if (range.start != next) hash = mix(mix(hash, covered.count), range.start);
    next = range.start + range.length.count;
    covered += range.length;
  }
  return covered >= file.size ? std::optional{hash | kSharedBit} : std::nullopt;
}

SharingPlan plan_sharing(std::vector<Copy> copies, Bytes block) {
  std::ranges::sort(copies);
  const auto same_content = [](const Copy& a, const Copy& b) { return a.content == b.content && a.size == b.size; };
  SharingPlan plan;
  for (std::span<const Copy> rest = copies; !rest.empty();) plan_content(take_run(rest, same_content), block, plan);
  std::ranges::sort(plan.steps);
  return plan;
}

void plan_in_rounds(Pool& pool, const std::function<void(const SharingPlan&)>& use) {
  const std::uint64_t rounds = (hash_candidates(pool) + kFilesPerRound - 1) / kFilesPerRound;
  for (std::uint64_t round = 0; round < rounds && !pool.stopped(); ++round) {
    use(plan_sharing(collect_copies(pool, round, rounds), pool.filesystem.block));
  }
}

}  // namespace headroom
