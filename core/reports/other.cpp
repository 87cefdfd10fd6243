#include "core/reports/other.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/error.h"
#include "base/folder.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

constexpr Bytes kSmallestListed = mib(1);
/// A folder is listed if it has this part of the whole, which bounds the list.
constexpr std::uint64_t kParts = 40;

/// A folder with all that is beneath it. Only the large children are kept.
struct Tree {
  Path path;
  Space size;
  std::vector<Tree> children;
};

/// `root` as a walk from the filesystem's topmost mount comes to it. A source may have it through a bind mount.
Path seen_from(const Path& topmost, const Path& root, const MountTable& mounts) {
  Path real = real_path(root);
  const std::string whole = mounts.locate(topmost);
  const std::string part = mounts.locate(real);
  if (part == whole) return topmost;
  if (!lies_in(part, whole)) return real;
  Path through = topmost / Path{part}.lexically_relative(whole);
  if (mounts.locate(through) != part) return real;  // Another mount hides it there.
  return through;
}

class OtherWalk {
 public:
  OtherWalk(const Inventory& inventory, std::size_t filesystem, std::stop_token stop)
      : filesystem_{inventory.filesystems[filesystem]}, stop_{std::move(stop)} {
    std::unordered_map<std::string, Path> real_roots;
    const MountTable mounts = MountTable::own();
    for (const Inventory::LayerFacts& layer : inventory.layers) {
      if (layer.filesystem != filesystem) continue;
      const auto [known, added] = real_roots.try_emplace(layer.root);
      if (added) known->second = seen_from(filesystem_.mount, layer.root, mounts);
      const Path& root = known->second;
      owned_.insert(layer.estimate || layer.path.empty() ? root : root / layer.path);
      for (const std::string& path : layer.except) gaps_.insert(root / path);
    }
  }

  OtherUsage run() {
    result_.mount = filesystem_.mount;
    std::vector<Tree> trees;
    // What a layer leaves out is not reached from above. Most of it is other layers, and the rest an engine's debris.
    gaps_.insert(filesystem_.mount);
    for (const std::string& start : gaps_) {
      if (is_owned(start)) continue;
      trees.push_back(gather(start, [&] { walk_from(start); }));
      result_.total += trees.back().size;
    }
    const Bytes least = std::max(kSmallestListed, Bytes{result_.total.bytes.count / kParts});
    for (const Tree& tree : trees) pick(tree, least);
    std::ranges::stable_sort(result_.folders, std::greater{}, [](const auto& folder) { return folder.size.bytes; });
    return std::move(result_);
  }

 private:
  bool is_owned(const Path& path) const { return owned_.contains(path) || path.filename() == Ballast::kFolder; }

  void walk_from(const Path& start) {
    if (filesystems_.all()[filesystems_.add(start)].id != filesystem_.id) return;
    const auto skips = [&](const Folder& parent, const std::string& name) {
      return stop_.stop_requested() || is_owned(parent.path() / name);
    };
    const std::optional<Folder> folder = Folder::open_without_symlinks(start);
    if (folder) folder->walk({[&](const Folder::Entry& entry) { add(entry); }, skips});
  }

  /// What `walk` finds in one folder.
  Tree gather(const Path& path, const std::function<void()>& walk) {
    open_.push_back({path});
    try {
      walk();
    } catch (const Error&) {
      ++result_.unreadable_folders;
    }
    Tree tree = std::move(open_.back());
    open_.pop_back();
    return tree;
  }

  void add(const Folder::Entry& entry) {
    const bool is_folder = S_ISDIR(entry.status.st_mode);
    if (!is_folder && entry.status.st_nlink > 1 && !linked_.insert(entry.status.st_ino).second) return;
    open_.back().size += {allocated(entry.status) + filesystem_.inode_cost(), 1};
    if (!is_folder || gaps_.contains(entry.parent.path() / entry.name)) return;
    Tree child = gather(entry.parent.path() / entry.name, [&] { entry.enter(); });
    open_.back().size += child.size;
    if (child.size.bytes >= kSmallestListed) open_.back().children.push_back(std::move(child));
  }

  /// Lists the deepest folders that are large enough, and returns how much of the tree is listed.
  Space pick(const Tree& tree, Bytes least) {
    Space listed;
    for (const Tree& child : tree.children) listed += pick(child, least);
    if ((tree.size - listed).bytes < least) return listed;
    result_.folders.push_back({tree.path, tree.size - listed});
    return tree.size;
  }

  const Filesystem& filesystem_;
  std::stop_token stop_;
  Filesystems filesystems_;
  std::unordered_set<std::string> owned_;
  std::set<std::string> gaps_;
  std::unordered_set<ino_t> linked_;
  std::vector<Tree> open_;  ///< The folders that the walk is in, the innermost last.
  OtherUsage result_;
};

bool is_on(const DeletedFile& file, const Filesystem& filesystem) {
  return std::ranges::any_of(std::array{filesystem.mount, filesystem.place}, [&](const Path& path) {
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 && status.st_dev == file.device;
  });
}

}  // namespace

std::vector<OtherUsage> find_other_usage(const Inventory& inventory, const std::stop_token& stop) {
  const std::vector<DeletedFile> deleted = deleted_open_files();
  const bool any_watched = std::ranges::any_of(inventory.filesystems, &Inventory::FilesystemFacts::watched);
  std::vector<OtherUsage> all;
  for (std::size_t i = 0; i < inventory.filesystems.size(); ++i) {
    if (any_watched && !inventory.filesystems[i].watched) continue;
    all.push_back(OtherWalk{inventory, i, stop}.run());
    std::ranges::copy_if(deleted, std::back_inserter(all.back().deleted),
                         [&](const DeletedFile& file) { return is_on(file, inventory.filesystems[i]); });
  }
  if (stop.stop_requested()) {
    throw Error{ErrorKind::failed, "the walk was interrupted, as the agent had to prune or stop", Hint{"run it again"}};
  }
  return all;
}

}  // namespace headroom
