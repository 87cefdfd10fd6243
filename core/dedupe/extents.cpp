#include "core/dedupe/extents.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "core/dedupe/hashes.h"
#include "core/inventory/measure.h"

namespace headroom {
namespace {

/// Every kernel takes this much in one call, and a stop is seen between calls.
constexpr Bytes kBytesPerCall = mib(16);
/// Bounds the keepers' records in memory, and the work of saving them after a stop.
constexpr std::size_t kStepsAtOnce = 32768;

enum class Outcome { shared, differs, stopped };

Outcome share_blocks(const Fd& keeper, const Fd& copy, Bytes size, std::string_view name, const std::stop_token& stop) {
  alignas(file_dedupe_range) std::array<char, sizeof(file_dedupe_range) + sizeof(file_dedupe_range_info)> buffer{};
  auto* request = reinterpret_cast<file_dedupe_range*>(buffer.data());
  file_dedupe_range_info& answer = request->info[0];
  for (std::uint64_t offset = 0; offset < size.count; offset += kBytesPerCall.count) {
    if (stop.stop_requested()) return Outcome::stopped;
    request->src_offset = offset;
    request->src_length = std::min(kBytesPerCall.count, size.count - offset);
    request->dest_count = 1;
    answer = {.dest_fd = copy.get(), .dest_offset = offset};
    const bool called = ::ioctl(keeper.get(), FIDEDUPERANGE, request) == 0;
    if (called && answer.status == FILE_DEDUPE_RANGE_DIFFERS) return Outcome::differs;
    if (called && answer.status == FILE_DEDUPE_RANGE_SAME) continue;
    if (called) errno = -answer.status;
    throw errno_error("share the blocks of", name);
  }
  return Outcome::shared;
}

void record_sharing(const Fd& opened, const Filesystem& filesystem, FileRecord& file) {
  struct stat status {};
  const bool linked_elsewhere = !file.shared.empty() && file.shared.front().kind == SharedRange::Kind::inode;
  if (linked_elsewhere || ::fstat(opened.get(), &status) != 0) return;
  file.shared = shared_ranges(opened, filesystem, static_cast<std::uint32_t>(status.st_nlink));
}

/// Carries out some steps of a plan.
class Sharer {
 public:
  explicit Sharer(Pool& pool) : pool_{pool} {}

  void run(std::span<const SharingPlan::Step> steps) {
    load_keepers(steps);
    // One transaction, so that the index never shows one end of a sharing without the other.
    const Index::Batch batch{pool_.index};
    for (auto step = steps.begin(); step != steps.end() && !pool_.stopped();) {
      const std::uint32_t layer = step->copy.layer;
      std::vector<FileRecord> files = pool_.files(layer);
      for (; step != steps.end() && step->copy.layer == layer && !pool_.stopped(); ++step) {
        if (step->copy.file < files.size()) try_to_share(*step, files[step->copy.file]);
      }
      pool_.save(layer, files);
    }
    save_keepers();
  }

 private:
  struct Keeper {
    FileRecord file;
    bool changed = false;
  };

  void load_keepers(std::span<const SharingPlan::Step> steps) {
    for (const SharingPlan::Step& step : steps) keepers_[step.keeper.layer][step.keeper.file] = {};
    for (auto& [layer, keepers] : keepers_) {
      if (pool_.stopped()) return;
      std::vector<FileRecord> files = pool_.files(layer);
      for (auto& [position, keeper] : keepers) {
        if (position < files.size()) keeper.file = std::move(files[position]);
      }
    }
  }

  void save_keepers() {
    for (auto& [layer, keepers] : keepers_) {
      std::erase_if(keepers, [](const auto& entry) { return !entry.second.changed; });
      if (keepers.empty()) continue;
      std::vector<FileRecord> files = pool_.files(layer);
      for (auto& [position, keeper] : keepers) {
        if (position < files.size()) files[position] = std::move(keeper.file);
      }
      pool_.save(layer, files);
    }
  }

  void try_to_share(const SharingPlan::Step& step, FileRecord& copy) {
    try {
      share(*pool_.layers[step.keeper.layer], keepers_[step.keeper.layer][step.keeper.file],
            *pool_.layers[step.copy.layer], copy);
    } catch (const Error& error) {
      pool_.note_failure(error);
    }
  }

  void share(const Layer& keeper_layer, Keeper& keeper, const Layer& copy_layer, FileRecord& copy) {
    if (content_of(keeper.file) != content_of(copy)) return;
    const std::optional<Fd> from = open_recorded(keeper_layer, keeper.file);
    const std::optional<Fd> to = from ? open_recorded(copy_layer, copy) : std::nullopt;
    if (!to) return;  // Removed since the scan.

    const Outcome outcome = share_blocks(*from, *to, copy.size, copy_layer.key() + "/" + copy.path, pool_.stop);
    keeper.changed = true;
    record_sharing(*from, pool_.filesystem, keeper.file);
    record_sharing(*to, pool_.filesystem, copy);
    if (outcome == Outcome::differs) {
      hash_again(pool_, *from, keeper.file);
      hash_again(pool_, *to, copy);
    } else if (outcome == Outcome::shared && !shows_as_shared(keeper.file, copy)) {
      settle(keeper.file);
      settle(copy);
    }
  }

  static bool shows_as_shared(const FileRecord& keeper, const FileRecord& copy) {
    return !is_settled(keeper) && shared_storage(copy) && shared_storage(copy) == shared_storage(keeper);
  }

  Pool& pool_;
  std::map<std::uint32_t, std::map<std::uint32_t, Keeper>> keepers_;  ///< By layer, then by file.
};

/// The start of the kernel's `xfs_fsop_geom_v4`, which only xfsprogs has a header for.
struct XfsGeometry {
  std::array<char, 92> sizes;
  std::uint32_t flags;
  std::array<char, 16> more_sizes;
};
constexpr std::uint32_t kXfsReflinkFlag = 1U << 20;

}  // namespace

bool can_share_extents(const Filesystem& filesystem) {
  if (filesystem.type != "xfs") return filesystem.shares_extents();
  const Fd folder{::open(filesystem.mount.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  XfsGeometry geometry{};
  if (::ioctl(folder.get(), _IOR('X', 124, XfsGeometry), &geometry) != 0) return true;  // Trying will tell.
  return (geometry.flags & kXfsReflinkFlag) != 0;
}

void share_extents(Pool& pool, const SharingPlan& plan) {
  for (std::size_t first = 0; first < plan.steps.size() && !pool.stopped(); first += kStepsAtOnce) {
    Sharer{pool}.run(std::span{plan.steps}.subspan(first, std::min(kStepsAtOnce, plan.steps.size() - first)));
  }
}

}  // namespace headroom
