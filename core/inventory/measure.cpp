#include "core/inventory/measure.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "base/error.h"
#include "base/folder.h"
#include "base/parallel.h"
#include "model/file_group.h"
#include "os/btrfs.h"

namespace headroom {
namespace {

/// Engines clone files when they copy them on xfs and btrfs, so sharing must be looked for. That takes an open and an
/// ioctl, several times the cost of a stat. Clones come by the folder: large files are all asked, and small ones once
/// one of a sample turns out shared.
constexpr Bytes kAlwaysAsked = kib(256);
constexpr std::size_t kSampleEvery = 32;

/// These limit the time and the memory of a bounded walk. A folder of this size has about a million names.
constexpr std::uint64_t kMostFiles = 5'000'000;
constexpr Bytes kLargestFolder = mib(32);
constexpr std::size_t kFilesAtOnce = 4096;

/// Says what files take on one filesystem.
class Scales {
 public:
  explicit Scales(const Filesystem& filesystem) : inode_cost_{filesystem.inode_cost()}, btrfs_{Btrfs::of(filesystem)} {}

  /// A size that is `final` is not taken again, so btrfs must have compressed the file by then.
  Space space_of(const Folder& near, const struct stat& status, bool final) {
    if (!btrfs_) return {allocated(status) + inode_cost_, 1};
    Btrfs::FileSize size = btrfs_->size_of(near.fd(), status);
    if (final && size.pending > Bytes{}) {
      std::call_once(written_out_, [&] { ::syncfs(near.fd()); });
      size = btrfs_->size_of(near.fd(), status);
    }
    return {size.stored + size.pending, 1};
  }

 private:
  Bytes inode_cost_;
  std::optional<Btrfs> btrfs_;
  std::once_flag written_out_;
};

/// One layer's running totals.
struct Totals {
  struct Linked {
    struct stat status;
    Space size;
    FileRecord record;
    std::uint32_t seen = 0;
  };

  const Layer& layer;
  const Filesystem& filesystem;
  Scales& scales;
  bool bounded;
  std::mutex mutex;
  MeasuredLayer result;
  std::unordered_map<ino_t, Linked> linked;

  Space space_of(const Folder& near, const struct stat& status) const {
    return scales.space_of(near, status, !layer.stamp.empty());
  }
  bool worth_recording(const FileRecord& file) const {
    return !file.shared.empty() || (!layer.stamp.empty() && file.size >= kSmallestRecordedFile);
  }

  /// Counts each hard-linked inode once.
  MeasuredLayer finish() {
    for (auto& [inode, file] : linked) {
      result.size += file.size;
      if (!S_ISREG(file.status.st_mode)) continue;
      if (file.seen < file.status.st_nlink)
        file.record.shared = {linked_inode(file.status, file.size.bytes, file.seen)};
      if (worth_recording(file.record)) result.files.push_back(std::move(file.record));
    }
    return std::move(result);
  }
};

struct Entry {
  std::string name;
  struct stat status;
  std::vector<SharedRange> shared;
  Space size;
};

void find_sharing(const Folder& folder, std::vector<Entry>& entries, const Filesystem& filesystem) {
  const auto ask = [&](Entry& entry) {
    if (!S_ISREG(entry.status.st_mode) || entry.status.st_blocks == 0 || !entry.shared.empty()) return false;
    const Fd file{::openat(folder.fd(), entry.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    if (file) entry.shared = shared_ranges(file, filesystem, static_cast<std::uint32_t>(entry.status.st_nlink));
    return !entry.shared.empty();
  };
  bool found = false;
  std::size_t files = 0;
  for (Entry& entry : entries) {
    if (!S_ISREG(entry.status.st_mode) || entry.status.st_blocks == 0) continue;
    if (files++ % kSampleEvery == 0 || allocated(entry.status) >= kAlwaysAsked) found |= ask(entry);
  }
  if (found) std::ranges::for_each(entries, ask);
}

/// Walks on several threads. Each goes depth first, and hands over a folder when another has nothing to do.
class ParallelWalk {
 public:
  void add(Totals& totals) { queue_.push_back({&totals, std::nullopt, {}, 0}); }

  void run() {
    // More threads than cores, as a cold walk mostly waits for the disk.
    const std::size_t threads = std::clamp(2 * std::thread::hardware_concurrency(), 4U, 8U);
    parallel_for(threads, threads, [&](std::size_t) { work(); });
  }

 private:
  struct Task {
    Totals* totals;
    std::optional<Folder> folder;  ///< None for the layer itself.
    std::string prefix;            ///< Of the paths in it, from the layer's folder.
    int depth;
  };

  void work() {
    std::unique_lock lock{mutex_};
    while (true) {
      ++idle_;
      changed_.wait(lock, [&] { return !queue_.empty() || busy_ == 0; });
      --idle_;
      if (queue_.empty()) return;
      const Task task = std::move(queue_.front());
      queue_.pop_front();
      ++busy_;
      lock.unlock();
      guarded(*task.totals, [&] { task.folder ? visit(task) : start(*task.totals); });
      lock.lock();
      if (--busy_ == 0) changed_.notify_all();
    }
  }

  template <typename Action>
  static void guarded(Totals& totals, Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      const std::lock_guard lock{totals.mutex};
      totals.result.failure = error.what();
    }
  }

  void start(Totals& totals) {
    const std::optional<Folder> root = Folder::open(totals.layer.root);
    if (root && totals.layer.group) return count_group(totals, *root);
    const std::optional<struct stat> status = root ? root->stat(totals.layer.path) : std::nullopt;
    if (!status) return;
    if (S_ISDIR(status->st_mode)) return descend({&totals, root->child(totals.layer.path), {}, 0}, *status);
    std::vector<Entry> itself{{{}, *status}};
    if (const auto file = totals.filesystem.shares_extents() ? root->open_file(totals.layer.path) : std::nullopt) {
      itself[0].shared = shared_ranges(*file, totals.filesystem, static_cast<std::uint32_t>(status->st_nlink));
    }
    // Its own folder may be another subvolume than the root.
    const std::optional<Folder> parent =
        totals.filesystem.type == "btrfs" ? root->child(Path{totals.layer.path}.parent_path().native()) : std::nullopt;
    count(totals, parent ? *parent : *root, {}, itself);
  }

  static void count_group(Totals& totals, const Folder& root) {
    for (const std::string& path : totals.layer.group->paths) {
      if (const std::optional<struct stat> status = root.stat(path))
        totals.result.size += totals.space_of(root, *status);
    }
  }

  void descend(Task task, const struct stat& status) {
    if (!task.folder) return;  // Gone, or another mount.
    if (task.depth > Folder::kDeepest) {
      throw Error{ErrorKind::failed,
                  fmt::format("{} nests more than {} folders", task.totals->layer.key(), Folder::kDeepest)};
    }
    {
      const std::lock_guard lock{task.totals->mutex};
      Space& size = task.totals->result.size;
      size += task.totals->space_of(*task.folder, status);
      const bool too_many = size.inodes + task.totals->linked.size() > kMostFiles ||
                            static_cast<std::uint64_t>(status.st_size) > kLargestFolder.count;
      if (too_many && task.totals->bounded)
        throw Error{ErrorKind::failed, task.totals->layer.key() + " has too many files to count"};
    }
    if (const std::lock_guard lock{mutex_}; idle_ > queue_.size()) {
      queue_.push_back(std::move(task));
      return changed_.notify_one();
    }
    visit(task);
  }

  void visit(const Task& task) {
    Totals& totals = *task.totals;
    const Layer& layer = totals.layer;
    const std::string from_root = (layer.path.empty() ? "" : layer.path + "/") + task.prefix;
    std::vector<Entry> files;
    std::vector<Entry> folders;
    // Our own databases are not opened: closing any descriptor of one ends this process's SQLite locks on it.
    const bool ours = layer.owner == "state" || layer.owner == "cache";
    const auto count_files = [&] {
      if (totals.filesystem.shares_extents() && !ours) find_sharing(*task.folder, files, totals.filesystem);
      count(totals, *task.folder, task.prefix, files);
      files.clear();
    };
    // One level only: its files are judged together, and its folders may go to other threads.
    const auto collect = [&](const Folder::Entry& entry) {
      (S_ISDIR(entry.status.st_mode) ? folders : files).push_back({entry.name, entry.status});
      if (files.size() >= kFilesAtOnce && totals.bounded) count_files();
    };
    const auto is_excepted = [&](const Folder&, const std::string& name) {
      return !layer.except.empty() && std::ranges::count(layer.except, from_root + name) > 0;
    };
    task.folder->walk({collect, is_excepted});
    count_files();
    for (const Entry& entry : folders) {
      guarded(totals, [&] {
        descend({&totals, task.folder->child(entry.name), task.prefix + entry.name + "/", task.depth + 1},
                entry.status);
      });
    }
  }

  static void count(Totals& totals, const Folder& folder, const std::string& prefix, std::vector<Entry>& files) {
    for (Entry& entry : files) entry.size = totals.space_of(folder, entry.status);
    const std::lock_guard lock{totals.mutex};
    for (Entry& entry : files) {
      const Bytes size{S_ISREG(entry.status.st_mode) ? static_cast<std::uint64_t>(entry.status.st_size) : 0};
      FileRecord record{.size = size, .shared = std::move(entry.shared)};
      if (entry.status.st_nlink > 1 || totals.worth_recording(record)) record.path = prefix + entry.name;
      if (entry.status.st_nlink > 1) {
        ++totals.linked.try_emplace(entry.status.st_ino, Totals::Linked{entry.status, entry.size, record})
              .first->second.seen;
        continue;
      }
      totals.result.size += entry.size;
      if (totals.worth_recording(record)) totals.result.files.push_back(std::move(record));
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> queue_;
  std::size_t busy_ = 0;
  std::size_t idle_ = 0;
};

}  // namespace

std::vector<MeasuredLayer> measure(const std::vector<std::pair<const Layer*, const Filesystem*>>& layers,
                                   const std::set<const Layer*>& bounded) {
  std::vector<std::unique_ptr<Totals>> totals;
  std::map<const Filesystem*, Scales> scales;
  ParallelWalk walk;
  for (const auto& [layer, filesystem] : layers) {
    Scales& its_scales = scales.try_emplace(filesystem, *filesystem).first->second;
    walk.add(*totals.emplace_back(new Totals{*layer, *filesystem, its_scales, bounded.contains(layer)}));
  }
  walk.run();
  std::vector<MeasuredLayer> results;
  results.reserve(totals.size());
  for (const auto& each : totals) results.push_back(each->finish());
  return results;
}

}  // namespace headroom
