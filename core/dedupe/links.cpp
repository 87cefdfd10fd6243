#include "core/dedupe/links.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <tuple>

#include "base/folder.h"
#include "core/dedupe/hashes.h"
#include "os/path_users.h"

namespace headroom {
namespace {

/// The layout source sweeps one that a crash left.
constexpr const char* kStagedLink = ".headroom-link";

struct OpenBlob {
  Folder folder;
  std::string name;
  Fd file;
  struct stat status {};

  Path path() const { return folder.path() / name; }
  auto rights() const { return std::tuple{status.st_uid, status.st_gid, status.st_mode}; }

  /// Whether its name still leads to it, and nothing has been written to it since it was opened.
  bool is_unchanged() const {
    const std::optional<struct stat> now = folder.stat(name);
    return now && now->st_ino == status.st_ino && now->st_size == status.st_size &&
           modified_at(*now) == modified_at(status) && std::tuple{now->st_uid, now->st_gid, now->st_mode} == rights();
  }
};

std::optional<OpenBlob> open_blob(const Layer& layer) {
  const Path path = layer.path;
  const std::optional<Folder> root = Folder::open_without_symlinks(layer.root);
  std::optional<Folder> folder = root ? root->child(path.parent_path().native()) : std::nullopt;
  std::optional<Fd> file = folder ? folder->open_file(path.filename().native()) : std::nullopt;
  if (!file) return std::nullopt;
  OpenBlob blob{std::move(*folder), path.filename(), std::move(*file)};
  if (::fstat(blob.file.get(), &blob.status) != 0) throw errno_error("examine", layer.key());
  return blob;
}

/// One inode, with those of its names that are blobs of layouts.
struct Inode {
  struct stat status {};
  std::vector<FilePosition> places;
};

/// Keeps the inode with the most links. Another is replaced only if that frees it, with no link left elsewhere.
void plan_blob(const std::map<ino_t, Inode>& inodes, SharingPlan& plan) {
  const auto kept =
      std::ranges::max_element(inodes, {}, [](const auto& entry) { return entry.second.status.st_nlink; });
  for (const auto& [number, inode] : inodes) {
    if (number == kept->first || inode.places.size() < inode.status.st_nlink) continue;
    for (const FilePosition place : inode.places) plan.steps.push_back({place, kept->second.places.front()});
    plan.freed += allocated(inode.status);
  }
}

/// What containers can see now, or will when they are started.
class ContainersView {
 public:
  explicit ContainersView(const Inventory& inventory) : sees_all_{inventory.opaque_engine.has_value()} {
    for (const auto& [path, container] : inventory.mounted) seen_.emplace(mounts_.locate(path), container);
    // Any volume may be mounted next.
    for (const Inventory::FilesystemFacts& filesystem : inventory.filesystems) {
      for (const Path& root : filesystem.engine_roots) seen_.emplace(mounts_.locate(real_path(root)), "");
    }
  }

  bool sees(const Path& path) const { return sees_all_ || at_or_above(seen_, mounts_.locate(path)) != nullptr; }

 private:
  bool sees_all_;
  MountTable mounts_ = MountTable::own();
  PathMap seen_ = mounted_in_containers();
};

class Linker {
 public:
  explicit Linker(Pool& pool) : pool_{pool} {}

  void link(const SharingPlan::Step& step) {
    const std::optional<OpenBlob> keeper = open_blob(*pool_.layers[step.keeper.layer]);
    const std::optional<OpenBlob> copy = open_blob(*pool_.layers[step.copy.layer]);
    if (!keeper || !copy || keeper->rights() != copy->rights() || keeper->status.st_ino == copy->status.st_ino) return;
    if (!is_genuine(step.keeper.layer, *keeper) || !is_genuine(step.copy.layer, *copy)) return;
    if (!keeper->is_unchanged() || !copy->is_unchanged()) return;

    // Through the descriptor, so that what is linked is what was read.
    const std::string opened = fmt::format("/proc/self/fd/{}", keeper->file.get());
    const int folder = copy->folder.fd();
    copy->folder.remove_file(kStagedLink);
    if (::linkat(AT_FDCWD, opened.c_str(), folder, kStagedLink, AT_SYMLINK_FOLLOW) != 0 ||
        ::renameat(folder, kStagedLink, folder, copy->name.c_str()) != 0) {
      const int cause = errno;
      copy->folder.remove_file(kStagedLink);
      errno = cause;
      throw errno_error("link", copy->path().native());
    }
  }

 private:
  bool is_genuine(std::uint32_t layer, const OpenBlob& blob) {
    const auto [verdict, unread] = verdicts_.try_emplace({layer, blob.status.st_ino, modified_at(blob.status)}, false);
    const std::optional<Digest> name = Digest::parse(pool_.layers[layer]->content);
    if (!unread || !name) return verdict->second;
    const std::optional<Digest> actual = digest_of(blob.file, blob.path().native(), name->algorithm(), pool_.stop);
    if (!actual) return false;
    pool_.hashed += Bytes{static_cast<std::uint64_t>(blob.status.st_size)};
    if (*actual == *name) return verdict->second = true;

    std::vector<FileRecord> files = pool_.files(layer);
    for (FileRecord& file : files) hash_again(pool_, blob.file, file);
    pool_.save(layer, files);
    throw Error{ErrorKind::corrupt, fmt::format("{} does not hash to its name", blob.path().native()),
                Hint{"export the layout again"}};
  }

  Pool& pool_;
  std::map<std::tuple<std::uint32_t, ino_t, TimePoint>, bool> verdicts_;
};

}  // namespace

SharingPlan plan_links(const Pool& pool, const Inventory& inventory) {
  std::optional<ContainersView> containers;
  using Kind = std::tuple<std::string, std::uint64_t, uid_t, gid_t, mode_t>;
  std::map<Kind, std::map<ino_t, Inode>> kinds;
  for (std::uint32_t position = 0; position < pool.layers.size() && !pool.stopped(); ++position) {
    const Layer& layer = *pool.layers[position];
    if (layer.form != LayerForm::layout_blob) continue;
    if (!containers) containers.emplace(inventory);
    if (containers->sees(layer.key())) continue;
    const std::vector<FileRecord> files = pool.files(position);
    const std::optional<std::uint64_t> content = files.empty() ? std::nullopt : content_of(files.front());
    const std::optional<Folder> root = content ? Folder::open_without_symlinks(layer.root) : std::nullopt;
    const std::optional<struct stat> status = root ? root->stat(layer.path) : std::nullopt;
    if (!status) continue;
    Inode& inode = kinds[{layer.content, *content, status->st_uid, status->st_gid, status->st_mode}][status->st_ino];
    inode.status = *status;
    inode.places.push_back({position, 0});
  }
  SharingPlan plan;
  for (const auto& [kind, inodes] : kinds) plan_blob(inodes, plan);
  std::ranges::sort(plan.steps);
  return plan;
}

void make_links(Pool& pool, const SharingPlan& plan) {
  Linker linker{pool};
  for (const SharingPlan::Step& step : plan.steps) {
    if (pool.stopped()) return;
    try {
      linker.link(step);
    } catch (const Error& error) {
      pool.note_failure(error);
    }
  }
}

}  // namespace headroom
