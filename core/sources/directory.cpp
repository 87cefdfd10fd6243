#include "core/sources/directory.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "core/host/path_users.h"
#include "core/sources/idle.h"
#include "core/sources/pattern.h"
#include "core/sources/place.h"
#include "core/sources/remove_tree.h"
#include "core/sources/runner.h"

namespace headroom {
namespace {

/// A tool cache holds TOOL/VERSION/ARCH, and trusts it for as long as ARCH.complete stands beside it.
constexpr std::string_view kMarker = ".complete";

/// Everything but age that keeps a folder, at one moment.
class Guards {
 public:
  explicit Guards(bool during_jobs) : Guards{running_processes(), during_jobs} {}

  std::optional<std::string> hold_on(const Path& path) const {
    const auto is_inside = [&](const Mount& mount) { return lies_in(mount.point, path); };
    if (std::ranges::any_of(mounts_.all(), is_inside)) return "a filesystem is mounted in it";
    if (const auto user = users_.user_of(path)) return "used by " + *user;
    if (const auto runner = runners_.runner_needing(path)) return "the runner in " + *runner + " has a job";
    return std::nullopt;
  }

 private:
  Guards(const std::vector<RunningProcess>& processes, bool during_jobs)
      : users_{processes}, runners_{during_jobs ? std::vector<RunningProcess>{} : processes} {}

  MountTable mounts_ = MountTable::own();
  PathUsers users_;
  BusyRunners runners_;
};

/// An item on its way out. Under its new name no job finds it, so none sees it half deleted. Unless it is deleted, it
/// gets its name back.
class SetAside {
 public:
  SetAside(Folder parent, std::string name) : parent_{std::move(parent)}, name_{std::move(name)} {}
  SetAside(const SetAside&) = delete;
  SetAside& operator=(const SetAside&) = delete;

  ~SetAside() {
    for (auto name = moved_.rbegin(); name != moved_.rend(); ++name) {
      // Fails if a job has made a new one meanwhile; the old one then is a leftover for the next survey.
      if (::renameat2(parent_.fd(), trash_name(*name).c_str(), parent_.fd(), name->c_str(), RENAME_NOREPLACE) != 0)
        break;
    }
  }

  void move() {
    if (name_.starts_with(kTrashPrefix)) return;
    if (const std::optional<struct stat> marker = parent_.stat(marker_name()); marker && S_ISREG(marker->st_mode)) {
      move(marker_name());
    }
    move(name_);
  }

  Path path() const { return parent_.path() / trash_name(name_); }

  void erase() {
    moved_.clear();
    remove_tree(parent_, trash_name(marker_name()));
    remove_tree(parent_, trash_name(name_));
  }

 private:
  static std::string trash_name(const std::string& name) {
    return name.starts_with(kTrashPrefix) ? name : (std::string{kTrashPrefix} + name).substr(0, NAME_MAX);
  }
  std::string marker_name() const { return name_.substr(0, NAME_MAX - kMarker.size()) + std::string{kMarker}; }

  void move(const std::string& name) {
    remove_tree(parent_, trash_name(name));
    if (::renameat(parent_.fd(), name.c_str(), parent_.fd(), trash_name(name).c_str()) == 0) {
      moved_.push_back(name);
    } else if (errno != ENOENT) {
      throw errno_error("rename", (parent_.path() / name).native());
    }
  }

  Folder parent_;
  std::string name_;
  std::vector<std::string> moved_;
};

/// Turns trouble with one item into the reason why it was left. A full disk is the executor's to deal with.
template <typename Action>
void attempt(Removal& removal, Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::disk_full) throw;
    removal.left = error.describe();
  }
}

bool is_marker_of_a_match(const std::string& path, const Matches& matches) {
  return path.ends_with(kMarker) &&
         std::ranges::binary_search(matches.paths, path.substr(0, path.size() - kMarker.size()));
}

Item item_at(const Folder& root, const std::string& path, Listing& listing) {
  const std::string full = path.empty() ? root.path() : root.path() / path;
  const bool trash = Path{path}.filename().native().starts_with(kTrashPrefix);
  Item item{.kind = "directory", .id = full, .names = {full}, .restore = trash ? Restore::unneeded : Restore::rebuild};
  item.layers = {add_layer(listing, {.root = root.path(), .path = path, .owner = "directories"})};
  if (const std::optional<struct stat> status = root.stat(path)) {
    item.last_used = std::min(modified_at(*status), wall_time());
  }
  return item;
}

}  // namespace

Survey DirectorySource::survey(Purpose purpose) {
  Matches matches = expand_pattern(config_.path);
  root_ = matches.root;
  Survey survey{.listing = {.roots = {root_}}, .warnings = std::move(matches.warnings)};
  for (const std::string& path : matches.paths) {
    if (is_marker_of_a_match(path, matches)) continue;
    Item item = item_at(*matches.folder, path, survey.listing);
    try {
      if (purpose == Purpose::decide && item.restore != Restore::unneeded) {
        item.last_used = last_touched(*matches.folder, path);
        item.hold = hold_until_idle(item.last_used, config_.idle, "this source's idle");
      }
    } catch (const Error& error) {
      item.hold = error.describe();
    }
    survey.listing.items.push_back(std::move(item));
  }
  if (purpose != Purpose::decide || survey.listing.items.empty()) return survey;

  matches.folder.reset();  // Or this process would count as a user.
  try {
    const Guards guards{config_.during_jobs};
    for (Item& item : survey.listing.items) {
      if (std::optional<std::string> hold = guards.hold_on(item.id)) item.hold = std::move(hold);
    }
  } catch (const Error& error) {
    survey.problem = error.describe();
  }
  return survey;
}

std::vector<Removal> DirectorySource::remove_all(const std::vector<const Item*>& items) {
  std::vector<Removal> removals(items.size());
  const std::optional<Folder> root = Folder::open_without_symlinks(root_);
  if (!root) return removals;

  std::vector<std::optional<SetAside>> aside(items.size());
  const Guards before{config_.during_jobs};
  for (std::size_t i = 0; i < items.size(); ++i) {
    attempt(removals[i], [&] {
      const Path path = Path{items[i]->id}.lexically_relative(root_);
      std::optional<Folder> parent = root->child(path.parent_path().native());
      if (!parent || !parent->stat(path.filename().native())) return;
      removals[i].left = before.hold_on(items[i]->id);
      const bool trash = items[i]->restore == Restore::unneeded;
      if (!removals[i].left && !trash && last_touched(*root, path.native()) > items[i]->last_used) {
        removals[i].left = "it was used meanwhile";
      }
      if (!removals[i].left) aside[i].emplace(std::move(*parent), path.filename()).move();
    });
  }

  // A process may have come between the look and the rename. None can come after it.
  const std::vector<RunningProcess> processes = running_processes();
  const PathUsers after{processes};
  const BusyRunners runners{config_.during_jobs ? std::vector<RunningProcess>{} : processes};
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!aside[i] || removals[i].left) continue;
    if (const std::optional<std::string> user = after.user_of(aside[i]->path())) {
      removals[i].left = *user + " came to use it";
    } else if (const auto runner = runners.runner_needing(items[i]->id)) {
      removals[i].left = "the runner in " + *runner + " came to have a job";
    } else {
      attempt(removals[i], [&] { aside[i]->erase(); });
    }
  }
  return removals;
}

}  // namespace headroom
