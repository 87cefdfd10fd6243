#include "render/other.h"

#include <fmt/core.h>

#include <span>

#include "base/text.h"
#include "render/table.h"

namespace headroom {
namespace {

constexpr std::size_t kDeletedShown = 20;

std::string filesystem_text(const OtherUsage& usage) {
  using enum Table::Align;
  std::string text =
      fmt::format("{}: {} that no source owns\n", printable(usage.mount.native()), to_string(usage.total.bytes));
  Table folders{{{"SIZE", right}, {"INODES", right}, {"FOLDER (without those listed beneath it)"}}, "  "};
  for (const OtherUsage::LargeFolder& folder : usage.folders) {
    folders.add({to_string(folder.size.bytes), std::to_string(folder.size.inodes), folder.path});
  }
  if (!folders.empty()) text += folders.text();

  Table deleted{{{"SIZE", right}, {"DELETED, BUT STILL OPEN"}, {"BY"}}, "  "};
  for (const DeletedFile& file : std::span{usage.deleted}.first(std::min(usage.deleted.size(), kDeletedShown))) {
    deleted.add({to_string(file.size), file.path, file.process});
  }
  if (!deleted.empty()) text += "\n" + deleted.text();
  if (usage.unreadable_folders == 0) return text;
  return text +
         fmt::format("  {} could not be read; run as root to see all.\n", counted(usage.unreadable_folders, "folder"));
}

}  // namespace

std::string other_text(const std::vector<OtherUsage>& filesystems) {
  std::vector<std::string> parts;
  parts.reserve(filesystems.size());
  for (const OtherUsage& usage : filesystems) parts.push_back(filesystem_text(usage));
  return join(parts, "\n");
}

std::string other_json(const std::vector<OtherUsage>& filesystems, const std::vector<std::string>& warnings) {
  const auto folder_json = [](const OtherUsage::LargeFolder& folder) {
    return Json::object({{"path", folder.path.native()}, {"bytes", folder.size.bytes}, {"inodes", folder.size.inodes}});
  };
  const auto deleted_json = [](const DeletedFile& file) {
    return Json::object({{"path", file.path}, {"bytes", file.size}, {"process", file.process}});
  };
  const auto filesystem_json = [&](const OtherUsage& usage) {
    return Json::object({{"mount", usage.mount.native()},
                         {"bytes", usage.total.bytes},
                         {"folders", Json::array(usage.folders, folder_json)},
                         {"deleted_open_files", Json::array(usage.deleted, deleted_json)},
                         {"unreadable_folders", usage.unreadable_folders}});
  };
  return json_output({{"filesystems", Json::array(filesystems, filesystem_json)}, {"warnings", warnings}});
}

}  // namespace headroom
