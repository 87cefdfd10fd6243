#include "core/expand/survey.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "core/expand/copy.h"
#include "core/expand/disks.h"
#include "core/expand/engines.h"
#include "core/expand/pool.h"
#include "core/expand/roots.h"
#include "os/filesystem.h"
#include "os/loop_device.h"

namespace headroom {
namespace {

/// By one of these, a folder is known to be Docker's, containerd's, Podman's or BuildKit's.
constexpr std::array kEngineMarks{"engine-id",      "image/overlay2", "io.containerd.metadata.v1.bolt",
                                  "overlay-layers", "libpod",         "runc-overlayfs"};

std::optional<std::string> why_no_btrfs() {
  if (find_mkfs().empty()) return "mkfs.btrfs is not installed";
  const Fd loads_the_module{::open("/dev/btrfs-control", O_RDONLY | O_CLOEXEC)};
  if (read_file("/proc/filesystems").value_or("").find("\tbtrfs\n") == std::string::npos)
    return "the kernel has no btrfs";
  if (!LoopDevice::are_available()) return "there are no loop devices";
  return std::nullopt;
}

/// The journal and the boot unit could not hold any other.
void require_plain(const Path& path) {
  if (printable(path.native()) == path.native()) return;
  throw Error{ErrorKind::usage, fmt::format("the name {} is not plain text", path.native()), Hint{"rename it"}};
}

std::vector<Path> named_roots(const std::vector<Path>& named) {
  std::vector<Path> roots;
  for (const Path& each : named) {
    const Path root = MountTable::own().resolve(each);
    const auto refuse = [&](const std::string& why) {
      return Error{ErrorKind::usage, fmt::format("--root: {} {}", each.native(), why),
                   Hint{"name each engine's top folder once, such as /var/lib/docker"}};
    };
    if (!is_directory(root)) throw refuse("is not a folder");
    if (!is_empty(root) && std::ranges::none_of(kEngineMarks, [&](const char* mark) { return exists(root / mark); }))
      throw refuse("is neither empty nor an engine's root");
    for (const Path& other : roots) {
      if (lies_in(root, other) || lies_in(other, root)) throw refuse("overlaps " + other.native());
    }
    roots.push_back(root);
  }
  return roots;
}

std::vector<LocalDisk> named_disks(const std::vector<Path>& named) {
  std::vector<LocalDisk> disks;
  for (const Path& folder : named) {
    const LocalDisk disk = named_disk(folder);
    if (const auto twin = std::ranges::find(disks, disk.id, &LocalDisk::id); twin != disks.end()) {
      throw Error{ErrorKind::usage,
                  fmt::format("--disk: {} is on the same filesystem as {}", folder.native(), twin->folder.native()),
                  Hint{"name each disk once"}};
    }
    disks.push_back(disk);
  }
  return disks;
}

Error left_over(const Path& path) {
  return Error{
      ErrorKind::failed, fmt::format("{} is from an expansion whose journal is elsewhere", path.native()),
      Hint{"give the same --state as then; if that journal is lost, save what you need and delete the folder"}};
}

/// The root has to be renamed, and nothing that `expand` needs may move with it.
std::optional<Error> find_obstacle_at(const Path& root, const ExpandRequest& request, const ExpandFacts& facts) {
  const MountTable mounts = MountTable::own();
  if (mounts.locate(root) != Path{mounts.locate(root.parent_path())} / root.filename()) {
    return Error{ErrorKind::failed, fmt::format("{} is a mount point", root.native()),
                 Hint{"mount that disk elsewhere, and give the engine a folder on it"}};
  }
  std::vector<Path> needed{request.folder};
  for (const LocalDisk& disk : facts.disks) needed.push_back(disk.folder);
  for (const Path& folder : needed) {
    if (!lies_in(folder, root)) continue;
    return Error{ErrorKind::usage, fmt::format("{} lies in {}, which is to move", folder.native(), root.native()),
                 Hint{"name a folder outside it"}};
  }
  if (exists(symlink_status(aside_of(root)))) return left_over(aside_of(root));
  if (std::optional<Error> obstacle = find_obstacle_in(root)) return obstacle;
  // A leftover mount would count as a use. A second look follows its unmounting.
  const std::optional<Error> user = request.roots.empty() || has_leftovers(root) ? std::nullopt : find_user_of(root);
  if (!user) return std::nullopt;
  return Error{ErrorKind::failed, user->what(), Hint{"with --root no service is touched, so stop the engine first"}};
}

}  // namespace

ExpandFacts survey_host(const ExpandRequest& request) {
  ExpandFacts facts{.disks = named_disks(request.disks), .without_btrfs = why_no_btrfs()};
  std::vector<Path> roots = named_roots(request.roots);
  try {
    if (roots.empty()) roots = find_engine_roots();
    if (facts.disks.empty()) facts.disks = find_local_disks(roots);
    for (const Path& root : roots) facts.roots.push_back(engine_root(root, size_of_copy(root)));
    require_plain(request.folder);
    for (const LocalDisk& disk : facts.disks) {
      require_plain(disk.folder);
      if (exists(symlink_status(disk.folder / kPoolFolder))) throw left_over(disk.folder / kPoolFolder);
    }
    for (const Path& root : roots) {
      require_plain(root);
      if (!facts.obstacle) facts.obstacle = find_obstacle_at(root, request, facts);
    }
  } catch (const Error& error) {
    facts.obstacle = error;
  }
  return facts;
}

ExpandFacts survey_pool(const Journal& journal) {
  const ExpandPool pool{journal};
  ExpandFacts facts{.expanded = true};
  if (journal.method == ExpandPlan::Method::move) facts.without_btrfs = "the pool is a folder";
  for (const Path& root : journal.roots) facts.roots.push_back(engine_root(root, {}));
  for (const Path& disk : journal.disks) facts.disks.emplace_back(named_disk(disk)).taken = pool.taken_on(disk);
  return facts;
}

std::optional<Error> find_obstacle_to_undo(const Journal& journal) {
  const ExpandPool pool{journal};
  struct Home {
    Path mount;
    Bytes room;
    Bytes needed;
  };
  std::map<std::string, Home> homes;
  for (const Path& root : journal.roots) {
    if (std::optional<Error> obstacle = find_obstacle_in(root)) return obstacle;
    const Filesystem filesystem = filesystem_at(root.parent_path());
    Home& home = homes.try_emplace(filesystem.id, Home{filesystem.mount, filesystem.available.bytes}).first->second;
    home.room += size_of_copy(aside_of(root));
    home.needed += size_of_copy(pool.place_of(root));
  }
  for (const Path& disk : journal.disks) {
    if (const auto home = homes.find(filesystem_at(disk).id); home != homes.end())
      home->second.room += pool.unused_on(disk);
  }
  for (const auto& [id, home] : homes) {
    if (home.needed <= home.room) continue;
    return Error{ErrorKind::disk_full,
                 fmt::format("the engines' data needs {} on {}, which can take {}", to_string(home.needed),
                             home.mount.native(), to_string(home.room)),
                 Hint{"remove images or build cache first"}};
  }
  return std::nullopt;
}

}  // namespace headroom
