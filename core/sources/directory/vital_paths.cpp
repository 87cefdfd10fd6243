#include "core/sources/directory/vital_paths.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "core/config/config.h"

namespace headroom {
namespace {

/// A pattern that matches one of these, or a folder above one, is too wide. Each stands for its neighbours.
constexpr std::array kVitalPaths{
    "/bin/sh",
    "/boot/grub",
    "/dev/null",
    "/etc/passwd",
    "/home/user/.ssh",
    "/lib/modules",
    "/lib64/ld.so",
    "/opt",
    "/proc/self",
    "/root/.ssh",
    "/run/systemd",
    "/sbin/init",
    "/srv",
    "/sys/fs",
    "/tmp",
    "/usr/bin/env",
    "/usr/lib/aarch64-linux-gnu/libc.so.6",
    "/usr/lib/systemd/systemd",
    "/usr/lib/x86_64-linux-gnu/libc.so.6",
    "/usr/lib64/libc.so.6",
    "/usr/libexec/docker",
    "/usr/local/bin",
    "/usr/sbin/init",
    "/usr/share/zoneinfo",
    "/var/lib/buildkit/cache.db",
    "/var/lib/containerd/tmpmounts",
    "/var/lib/containers/storage/overlay",
    "/var/lib/docker/volumes",
    "/var/lib/dpkg/status",
    "/var/lib/kubelet/pods",
    "/var/lib/rpm/Packages",
};

constexpr std::array<std::string_view, 4> kEngineFiles{
    "network/files/local-kv.db", "io.containerd.metadata.v1.bolt/meta.db", "overlay-layers/layers.lock",
    "runc-overlayfs/containerdmeta.db"};

bool has_engine_file(const Folder& folder) {
  return std::ranges::any_of(kEngineFiles, [&](std::string_view file) { return folder.stat(file).has_value(); });
}

}  // namespace

std::string parse_scratch_pattern(const std::string& text) {
  std::string pattern = parse_absolute(text);
  std::vector<Path> vital{kVitalPaths.begin(), kVitalPaths.end()};
  for (const User& user : local_users()) {
    if (user.home.parent_path() == "/home") vital.push_back(user.home);
  }
  for (const Path& each : vital) {
    Path path;
    for (const Path& name : each) {
      if (::fnmatch(pattern.c_str(), (path /= name).c_str(), FNM_PATHNAME) != 0) continue;
      throw Error{ErrorKind::usage, fmt::format("\"{}\" would let a prune delete {}", text, path.native()),
                  Hint{"name scratch folders only, like /home/runner/_work/*/*"}};
    }
  }
  return pattern;
}

bool touches_engine_root(const Path& path) {
  for (Path above = path.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (const std::optional<Folder> folder = Folder::open(above); folder && has_engine_file(*folder)) return true;
  }
  const std::optional<Folder> folder = Folder::open_without_symlinks(path);
  bool found = false;
  const auto visit = [&](const Folder::Entry& entry) {
    const auto is_engine_file = [&](std::string_view file) {
      return file.ends_with(entry.name) && (entry.parent.path() / entry.name).native().ends_with(file);
    };
    found = found || std::ranges::any_of(kEngineFiles, is_engine_file);
    if (!found) entry.enter();
  };
  if (folder) folder->walk({visit});
  return found;
}

}  // namespace headroom
