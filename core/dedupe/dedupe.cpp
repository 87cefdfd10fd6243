#include "core/dedupe/dedupe.h"

#include <fmt/core.h>

#include "base/text.h"
#include "core/dedupe/compressed.h"
#include "core/dedupe/copies.h"
#include "core/dedupe/extents.h"
#include "core/dedupe/hashes.h"
#include "core/dedupe/links.h"

namespace headroom {
namespace {

std::vector<const Layer*> committed_layers(const Inventory& inventory, std::size_t filesystem, bool only_layouts) {
  std::vector<const Layer*> layers;
  for (const Inventory::LayerFacts& layer : inventory.layers) {
    if (layer.filesystem != filesystem || layer.stamp.empty() || layer.estimate) continue;
    if (only_layouts ? layer.form == LayerForm::layout_blob : layer.form != LayerForm::other) layers.push_back(&layer);
  }
  return layers;
}

using Executor = void (*)(Pool&, const SharingPlan&);

void carry_out(Pool& pool, const SharingPlan& plan, Executor execute, bool dry_run,
               DedupeReport::OnFilesystem& result) {
  result.files += plan.steps.size();
  const std::optional<Btrfs> btrfs = Btrfs::of(pool.filesystem);
  result.planned += btrfs ? freed_on_btrfs(*btrfs, pool, plan) : plan.freed;
  if (dry_run || plan.steps.empty()) return;
  // After a stop someone is waiting, and a figure that is too low will do.
  const auto used = [&] {
    pool.stopped() ? pool.filesystem.refresh() : pool.filesystem.settle();
    return pool.filesystem.used.bytes;
  };
  const Bytes before = used();
  execute(pool, plan);
  result.freed += before - used();
}

void dedupe_pool(Pool& pool, const Inventory& inventory, bool dry_run, XfsEstimate estimate,
                 DedupeReport::OnFilesystem& result) {
  if (result.shares_extents) {
    plan_in_rounds(pool, [&](const SharingPlan& plan) { carry_out(pool, plan, share_extents, dry_run, result); });
    return;
  }
  Bytes on_xfs;
  if (estimate == XfsEstimate::make) {
    plan_in_rounds(pool, [&](const SharingPlan& plan) { on_xfs += plan.freed; });
  } else {
    hash_candidates(pool);
  }
  carry_out(pool, plan_links(pool, inventory), make_links, dry_run, result);
  result.xfs_would_free = on_xfs - result.planned;
}

}  // namespace

DedupeReport dedupe(const Inventory& inventory, Index& index, bool dry_run, const std::stop_token& stop,
                    XfsEstimate estimate) {
  DedupeReport report{.dry_run = dry_run, .warnings = inventory.warnings};
  for (std::size_t i = 0; i < inventory.filesystems.size(); ++i) {
    const Inventory::FilesystemFacts& filesystem = inventory.filesystems[i];
    if (!filesystem.watched) continue;
    DedupeReport::OnFilesystem result{filesystem.mount, filesystem.type, can_share_extents(filesystem)};
    const bool only_layouts = !result.shares_extents && estimate == XfsEstimate::skip;
    Pool pool{index, Filesystem{filesystem}, committed_layers(inventory, i, only_layouts), stop};
    dedupe_pool(pool, inventory, dry_run, estimate, result);

    report.planned += result.planned;
    report.freed += result.freed;
    report.hashed += pool.hashed;
    report.filesystems.push_back(std::move(result));
    if (pool.failures == 0) continue;
    report.warnings.push_back(fmt::format("{} on {} had to be passed over, first: {}", counted(pool.failures, "file"),
                                          filesystem.mount.native(), pool.first_failure));
  }
  report.interrupted = stop.stop_requested();
  return report;
}

}  // namespace headroom
