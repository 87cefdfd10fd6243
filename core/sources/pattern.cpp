#include "core/sources/pattern.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

bool has_wildcard(std::string_view name) { return name.find_first_of("*?[\\") != std::string_view::npos; }

std::vector<std::string> matching_names(const Folder& folder, const std::string& pattern, bool with_trash) {
  std::vector<std::string> names =
      has_wildcard(pattern) ? folder.names() : std::vector{pattern, std::string{kTrashPrefix} + pattern};
  std::erase_if(names, [&](const std::string& name) {
    const std::string plain = name.substr(with_trash && name.starts_with(kTrashPrefix) ? kTrashPrefix.size() : 0);
    if (plain.starts_with(".headroom-") || ::fnmatch(pattern.c_str(), plain.c_str(), FNM_PERIOD) != 0) return true;
    const std::optional<struct stat> status = folder.stat(name);
    return !status || !(S_ISDIR(status->st_mode) || S_ISREG(status->st_mode));
  });
  return names;
}

void descend(const std::string& path, std::span<const std::string_view> rest, Matches& matches) {
  if (rest.empty()) return matches.paths.push_back(path);
  try {
    const std::optional<Folder> folder = matches.folder->child(path);
    if (!folder) return;
    for (const std::string& name : matching_names(*folder, std::string{rest.front()}, rest.size() == 1)) {
      descend(beneath(path, name), rest.subspan(1), matches);
    }
  } catch (const Error& error) {
    matches.warnings.push_back(error.describe());
  }
}

bool is_read_only(const Folder& folder) {
  struct statvfs figures {};
  return ::fstatvfs(folder.fd(), &figures) == 0 && (figures.f_flag & ST_RDONLY) != 0;
}

bool is_mount_point(const Path& path) {
  const std::optional<Folder> parent = Folder::open_without_symlinks(path.parent_path());
  return parent && !parent->child(path.filename().native()) && Folder::open_without_symlinks(path);
}

}  // namespace

Matches expand_pattern(const std::string& pattern) {
  const std::vector<std::string_view> names = split(pattern, '/');
  auto rest = std::ranges::find_if(names, has_wildcard);
  Path fixed = "/";
  std::for_each(names.begin(), rest, [&](std::string_view name) { fixed /= name; });

  Matches matches{.root = fixed};
  if (rest == names.end() && !names.empty() && !is_mount_point(fixed)) {
    matches.root = fixed.parent_path();
    --rest;
  }
  matches.folder = Folder::open_without_symlinks(matches.root);
  if (matches.folder) descend("", {rest, names.end()}, matches);
  std::ranges::sort(matches.paths);

  std::error_code absent;
  if (const Path real = std::filesystem::canonical(fixed, absent); !absent && real != fixed) {
    matches.warnings.push_back(
        fmt::format("{} leads through a symlink, which a job could redirect; if {} is meant, name that", fixed.native(),
                    real.native()));
  }
  if (matches.paths.empty() && std::ranges::any_of(pattern, [](char c) { return (c & 0x80) != 0; })) {
    matches.warnings.emplace_back(
        "nothing matches; accents can be encoded in several ways, so copy the name from the output of ls");
  }
  if (!matches.paths.empty() && is_read_only(*matches.folder)) {
    matches.hold = in_use("its filesystem is read-only");
    matches.warnings.push_back(matches.hold->reason + ", so nothing is removed; see dmesg, and mount it for writing");
  }
  return matches;
}

std::string beneath(std::string_view parent, std::string_view name) {
  return fmt::format("{}{}{}", parent, parent.empty() || name.empty() ? "" : "/", name);
}

}  // namespace headroom
