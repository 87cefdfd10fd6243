#include "core/reports/other.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/error.h"
#include "base/folder.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

/// Each level keeps a descriptor open.
constexpr int kDeepest = 200;
constexpr Bytes kSmallestListed = mib(1);
/// A folder is listed if it has this part of the whole, which bounds the list.
constexpr std::uint64_t kParts = 40;

/// A folder with all that is beneath it. Only the large children are kept.
struct Tree {
  Path path;
  Space size;
  std::vector<Tree> children;
};

std::string real_place(const Path& root, const std::string& path, std::unordered_map<std::string, Path>& real_roots) {
  const auto [known, added] = real_roots.try_emplace(root.native());
  if (added) known->second = real_path(root);
  return path.empty() ? known->second : known->second / path;
}

class OtherWalk {
 public:
  OtherWalk(const Inventory& inventory, std::size_t filesystem, std::stop_token stop)
      : filesystem_{inventory.filesystems[filesystem]}, stop_{std::move(stop)} {
    std::unordered_map<std::string, Path> real_roots;
    for (const Inventory::LayerFacts& layer : inventory.layers) {
      if (layer.filesystem != filesystem) continue;
      owned_.insert(real_place(layer.root, layer.estimate ? "" : layer.path, real_roots));
      for (const std::string& path : layer.except) gaps_.insert(real_place(layer.root, path, real_roots));
    }
  }

  OtherUsage run() {
    result_.mount = filesystem_.mount;
    std::vector<Tree> trees;
    // What a layer leaves out is not reached from above. Most of it is other layers, and the rest an engine's debris.
    gaps_.insert(filesystem_.mount);
    for (const std::string& start : gaps_) {
      if (is_owned(start)) continue;
      trees.push_back(walk(
          start, [&] { return open_here(start); }, 0));
      result_.total += trees.back().size;
    }
    const Bytes least = std::max(kSmallestListed, Bytes{result_.total.bytes.count / kParts});
    for (const Tree& tree : trees) pick(tree, least);
    std::ranges::stable_sort(result_.folders, std::greater{}, [](const auto& folder) { return folder.size.bytes; });
    return std::move(result_);
  }

 private:
  bool is_owned(const Path& path) const { return owned_.contains(path) || path.filename() == Ballast::kFolder; }

  /// Nothing for a place that is on another filesystem.
  std::optional<Folder> open_here(const Path& path) {
    const bool here = filesystems_.all()[filesystems_.add(path)].id == filesystem_.id;
    return here ? Folder::open_without_symlinks(path) : std::nullopt;
  }

  Tree walk(const Path& path, const std::function<std::optional<Folder>()>& open, int depth) {
    Tree tree{path};
    try {
      const std::optional<Folder> folder = open();
      if (!folder || depth > kDeepest) return tree;
      for (const std::string& name : folder->names()) {
        if (stop_.stop_requested()) break;
        add_entry(*folder, name, depth, tree);
      }
    } catch (const Error&) {
      ++result_.unreadable_folders;
    }
    return tree;
  }

  void add_entry(const Folder& folder, const std::string& name, int depth, Tree& tree) {
    const Path path = folder.path() / name;
    const std::optional<struct stat> status = is_owned(path) ? std::nullopt : folder.stat(name);
    if (!status) return;
    const bool is_folder = S_ISDIR(status->st_mode);
    if (!is_folder && status->st_nlink > 1 && !linked_.insert(status->st_ino).second) return;
    tree.size += {allocated(*status) + filesystem_.inode_cost(), 1};
    if (!is_folder || gaps_.contains(path)) return;
    Tree child = walk(
        path, [&] { return folder.child(name); }, depth + 1);
    tree.size += child.size;
    if (child.size.bytes >= kSmallestListed) tree.children.push_back(std::move(child));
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
