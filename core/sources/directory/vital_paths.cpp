#include "core/sources/directory/vital_paths.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "core/config/config.h"
#include "model/pool_names.h"

namespace headroom {
namespace {

/// Nothing in these is scratch.
constexpr std::array kSystemTrees{"/bin",
                                  "/boot",
                                  "/etc",
                                  "/lib",
                                  "/lib64",
                                  "/proc",
                                  "/sbin",
                                  "/sys",
                                  "/usr/*bin",
                                  "/usr/lib/*-linux-*",
                                  "/usr/lib/systemd",
                                  "/usr/libexec",
                                  "/usr/local/*bin"};

/// A pattern that matches one of these, or a folder above one, is too wide. Each stands for its neighbours.
constexpr std::array kVitalPaths{"/bin",
                                 "/boot",
                                 "/dev/null",
                                 "/etc",
                                 "/home/user/.ssh",
                                 "/lib",
                                 "/opt",
                                 "/root/.ssh",
                                 "/run/systemd",
                                 "/srv",
                                 "/tmp",
                                 "/usr/bin",
                                 "/usr/lib/systemd",
                                 "/usr/lib64/libc.so.6",
                                 "/usr/local/bin",
                                 "/usr/share/zoneinfo",
                                 "/var/lib/buildkit/cache.db",
                                 "/var/lib/containerd/tmpmounts",
                                 "/var/lib/containers/storage/overlay",
                                 "/var/lib/docker/volumes",
                                 "/var/lib/dpkg/status",
                                 "/var/lib/kubelet/pods",
                                 "/var/lib/rpm/Packages"};

constexpr std::array<std::string_view, 5> kEngineFiles{
    "network/files/local-kv.db", "io.containerd.metadata.v1.bolt/meta.db", "overlay-layers/layers.lock",
    "runc-overlayfs/containerdmeta.db", kPartFile};

/// Anyone can put such a file into /tmp, so only one of the folder's own user counts.
bool has_engine_file(const Folder& folder) {
  return std::ranges::any_of(kEngineFiles, [&](std::string_view file) {
    const std::optional<struct stat> status = folder.stat(file);
    return status && status->st_uid == folder.stat("").value().st_uid;
  });
}

}  // namespace

std::string parse_scratch_pattern(const std::string& text) {
  std::string pattern = parse_absolute(text);
  const auto refuse = [&](const std::string& what) {
    throw Error{ErrorKind::usage, fmt::format("\"{}\" would let a prune delete {}", text, what),
                Hint{"name scratch folders only, like /home/runner/_work/*/*"}};
  };
  std::vector<Path> vital{kVitalPaths.begin(), kVitalPaths.end()};
  for (const User& user : local_users()) {
    if (user.home.parent_path() == "/home") vital.push_back(user.home / ".ssh");
  }
  for (const Path& each : vital) {
    Path path;
    for (const Path& name : each) {
      if (::fnmatch(pattern.c_str(), (path /= name).c_str(), FNM_PATHNAME) == 0) refuse(path);
    }
  }
  for (const char* tree : kSystemTrees) {
    if (::fnmatch(tree, pattern.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0) refuse("the system's files");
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
