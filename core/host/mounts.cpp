#include "core/host/mounts.h"

#include <algorithm>

#include "base/text.h"

namespace headroom {
namespace {

/// The mount table writes a space as "\040".
std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto code = text.front() == '\\' ? parse_unsigned(text.substr(1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text.front();
    text.remove_prefix(code ? std::min<std::size_t>(4, text.size()) : 1);
  }
  return plain;
}

}  // namespace

bool lies_in(const Path& path, const Path& folder) {
  const std::string& outer = folder.native();
  const std::string& inner = path.native();
  return outer == "/" || (inner.starts_with(outer) && (inner.size() == outer.size() || inner[outer.size()] == '/'));
}

Path real_path(const Path& path) {
  std::error_code problem;
  const Path real = path.empty() ? path : std::filesystem::weakly_canonical(path, problem);
  return problem ? path : real;
}

MountTable::MountTable(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (fields.size() < 5 || std::distance(dash, fields.end()) < 2) continue;
    mounts_.push_back({std::string{fields[2]}, unescape(fields[3]), unescape(fields[4]), std::string{dash[1]}});
  }
}

MountTable MountTable::own() { return MountTable{read_file("/proc/self/mountinfo").value_or("")}; }

Mount MountTable::holding(const Path& path) const {
  // Of equal mount points, the last hides the others. In a chroot the table has no line for the root.
  const Mount* found = nullptr;
  for (const Mount& mount : mounts_) {
    if (lies_in(path, mount.point) && (found == nullptr || lies_in(mount.point, found->point))) found = &mount;
  }
  return found != nullptr ? *found : Mount{"root", "/", "/", "unknown"};
}

std::string MountTable::locate(const Path& path) const {
  const Mount mount = holding(path);
  const auto without_root = [](const Path& folder) { return folder == "/" ? std::string{} : folder.native(); };
  return mount.device + without_root(mount.source) + without_root(path).substr(without_root(mount.point).size());
}

}  // namespace headroom
