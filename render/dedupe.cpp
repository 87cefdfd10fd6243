#include "render/dedupe.h"

#include <fmt/core.h>

#include "base/text.h"
#include "render/table.h"

namespace headroom {
namespace {

std::string outcome_of(const DedupeReport::OnFilesystem& filesystem, bool dry_run) {
  const bool extents = filesystem.shares_extents;
  if (filesystem.files == 0) return extents ? "nothing new to share" : "no layout blobs to hard-link";
  const std::string copies = counted(filesystem.files, extents ? "duplicate file" : "duplicate layout blob");
  if (dry_run) {
    return fmt::format("would {} {}, and free {}", extents ? "share the blocks of" : "hard-link", copies,
                       to_string(filesystem.planned));
  }
  return fmt::format("{} {}; planned {}, freed {}", extents ? "shared the blocks of" : "hard-linked", copies,
                     to_string(filesystem.planned), to_string(filesystem.freed));
}

}  // namespace

std::string dedupe_text(const DedupeReport& report) {
  if (report.filesystems.empty()) return "Nothing to deduplicate: no source holds data on this host.\n";
  std::string text;
  for (const DedupeReport::OnFilesystem& filesystem : report.filesystems) {
    text += fmt::format("{} ({}): {}\n", printable(filesystem.mount.native()), printable(filesystem.type),
                        outcome_of(filesystem, report.dry_run));
    if (filesystem.xfs_would_free == Bytes{}) continue;
    text += fmt::format("  This filesystem cannot share blocks. On xfs with reflinks, dedupe would free {} more.\n",
                        to_string(filesystem.xfs_would_free));
  }
  if (report.interrupted) text += "Stopped early, with less done than planned. The next run goes on from here.\n";
  return text;
}

std::string dedupe_json(const DedupeReport& report) {
  const auto describe = [](const DedupeReport::OnFilesystem& filesystem) {
    return Json::object({{"mount", filesystem.mount.native()},
                         {"type", filesystem.type},
                         {"method", filesystem.shares_extents ? "extents" : "hard-links"},
                         {"files", filesystem.files},
                         {"planned_bytes", filesystem.planned},
                         {"freed_bytes", filesystem.freed},
                         {"xfs_would_free_bytes", filesystem.xfs_would_free}});
  };
  return json_output({{"dry_run", report.dry_run},
                      {"planned_bytes", report.planned},
                      {"freed_bytes", report.freed},
                      {"hashed_bytes", report.hashed},
                      {"interrupted", report.interrupted},
                      {"filesystems", Json::array(report.filesystems, describe)},
                      {"warnings", report.warnings}});
}

}  // namespace headroom
