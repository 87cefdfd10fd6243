#include "core/sources/directory/source.h"

#include <algorithm>

#include "base/error.h"
#include "base/toml.h"
#include "core/sources/directory/busy_runners.h"
#include "core/sources/directory/set_aside.h"
#include "core/sources/directory/vital_paths.h"
#include "core/sources/idle.h"
#include "core/sources/layer_folder.h"
#include "core/sources/pattern.h"
#include "os/path_users.h"

namespace headroom {
namespace {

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
  return path.ends_with(kToolMarker) &&
         std::ranges::binary_search(matches.paths, path.substr(0, path.size() - kToolMarker.size()));
}

Item item_at(const Folder& root, const std::string& path, Listing& listing) {
  const std::string full = path.empty() ? root.path() : root.path() / path;
  const bool trash = Path{path}.filename().native().starts_with(kTrashPrefix);
  Item item{.kind = ItemKind::directory,
            .id = full,
            .names = {full},
            .restore = trash ? Restore::unneeded : Restore::rebuild};
  item.layers = {add_layer(listing, {.root = root.path(), .path = path, .owner = "directories"})};
  return item;
}

void read_table(const TomlTable& table, SourceConfig& source) {
  table.allow_only({"kind", "path", "idle", "during_jobs"});
  source.path = read_source_path(table, "/srv/scratch/*");
  table.parsed("path", parse_scratch_pattern);
  source.idle = table.parsed("idle", parse_duration).value_or(Duration{});
  source.during_jobs = table.boolean("during_jobs").value_or(false);
}

}  // namespace

const SourceKind kDirectoryKind{"directory", SourceKind::Role::scratch, read_table, open_one<DirectorySource>};

/// Everything but age that keeps a folder, at one moment.
class DirectorySource::Guards {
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

std::optional<std::string> DirectorySource::reason_to_leave(const Item& item, const Folder& parent,
                                                            const Guards& guards) const {
  if (std::optional<std::string> hold = guards.hold_on(item.id)) return hold;
  if (item.restore == Restore::unneeded) return std::nullopt;
  const std::string name = Path{item.id}.filename();
  // An earlier one, which a job came to use as it was set aside.
  if (const auto hold =
          parent.stat(trash_name(name)) ? guards.hold_on(parent.path() / trash_name(name)) : std::nullopt) {
    return trash_name(name) + " is in the way: " + *hold;
  }
  if (was_used_meanwhile(parent, name, item)) return "it was used meanwhile";
  return std::nullopt;
}

bool DirectorySource::was_used_meanwhile(const Folder& parent, const std::string& name, const Item& item) const {
  return last_touched(parent, name) > item.last_used;
}

void DirectorySource::examine(const Folder& root, const std::string& path, Item& item) const {
  item.last_used = last_touched(root, path);
  item.hold = hold_until_idle(item.last_used, config_.idle, "this source's idle");
  if (!item.hold && touches_engine_root(item.id)) item.hold = in_use("it has the files of an engine's root");
}

Survey DirectorySource::survey(Purpose purpose) {
  Matches matches = expand_pattern(config_.path);
  root_ = matches.root;
  inodes_.clear();
  Survey survey{.listing = {.roots = {root_}}, .warnings = std::move(matches.warnings)};
  for (const std::string& path : matches.paths) {
    const std::optional<struct stat> status = matches.folder->stat(path);
    if (!status || is_marker_of_a_match(path, matches)) continue;
    Item item = item_at(*matches.folder, path, survey.listing);
    item.last_used = written_at(*status);
    inodes_[item.id] = status->st_ino;
    try {
      if (purpose == Purpose::decide && item.restore != Restore::unneeded) examine(*matches.folder, path, item);
    } catch (const Error& error) {
      item.hold = in_use(error.describe());
    }
    if (matches.hold) item.hold = matches.hold;
    survey.listing.items.push_back(std::move(item));
  }
  if (purpose != Purpose::decide || survey.listing.items.empty()) return survey;

  matches.folder.reset();  // Or this process would count as a user.
  try {
    const Guards guards{config_.during_jobs};
    for (Item& item : survey.listing.items) {
      if (const std::optional<std::string> use = guards.hold_on(item.id)) item.hold = in_use(*use);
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
      const std::optional<struct stat> status = parent ? parent->stat(path.filename().native()) : std::nullopt;
      if (!status) return;
      removals[i].left = inodes_[items[i]->id] != status->st_ino ? "something else has taken its place"
                                                                 : reason_to_leave(*items[i], *parent, before);
      if (!removals[i].left) aside[i].emplace(std::move(*parent), path.filename()).move();
    });
  }

  // A process or a mount may have come between the look and the rename. None can come after it.
  const Guards after{config_.during_jobs};
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!aside[i] || removals[i].left) continue;
    removals[i].left = after.hold_on(aside[i]->path());
    if (!removals[i].left) removals[i].left = after.hold_on(items[i]->id);  // Sockets and runners go by its old name.
    if (!removals[i].left) attempt(removals[i], [&] { aside[i]->erase(); });
  }
  return removals;
}

}  // namespace headroom
