#include "core/sources/podman/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/toml.h"
#include "core/sources/daemon.h"
#include "core/sources/podman/client.h"
#include "core/sources/podman/debris.h"
#include "model/naming.h"
#include "os/processes.h"

namespace headroom {
namespace {

constexpr Duration kRetryAfter = std::chrono::minutes{10};
constexpr std::string_view kNotPruned = "it is counted, but not pruned: ";

/// CRI-O keeps a kubelet's images in root's store.
bool serves_kubelet(const Folder& root) {
  const auto is_crio = [](const RunningProcess& process) { return process.name == "crio"; };
  return root.stat("").value().st_uid == 0 && std::ranges::any_of(running_processes(), is_crio);
}

/// Podman refuses an id while several names remain. If it refuses the last step, the image gets its names back.
Removal remove_image(const PodmanClient& podman, const Item& image, bool is_list) {
  const std::string id = image.id.substr(image.id.find(':') + 1);
  std::vector<std::string> dropped;
  std::optional<std::string> refusal;
  for (std::size_t i = 1; i < image.names.size() && !refusal; ++i) {
    refusal = podman.remove(image.names[i], is_list);
    if (!refusal && image.names[i].find('@') == std::string::npos) dropped.push_back(image.names[i]);
  }
  if (!refusal) refusal = podman.remove(id, is_list);
  if (!refusal) return {};
  for (const std::string& name : dropped) podman.tag(id, name);
  return {refusal};
}

void read_table(const TomlTable& table, SourceConfig& source) {
  table.allow_only({"kind", "host", "root", "prune_kubernetes", "remove_idle"});
  source.remove_idle = read_remove_idle(table, {"build_containers", "anonymous_volumes"});
  if (!table.has("host")) source.root = "/var/lib/containers/storage";
  source.prune_kubernetes = table.boolean("prune_kubernetes").value_or(false);
}

void discover(const DiscoveryScope& scope, std::vector<SourceConfig>& found) {
  const auto add = [&](const Path& parent, const char* store, const Path& socket) {
    // The way to a home is the operator's, and may hold symlinks. The rest is the user's, and may not.
    std::error_code problem;
    Path root = canonical(parent, problem) / store;
    if (!root.has_filename()) root = root.parent_path();
    if (!problem && is_directory(root / "overlay-layers", problem))
      found.push_back({.kind = &kPodmanKind, .socket = is_usable_socket(socket) ? socket : Path{}, .root = root});
  };
  add(scope.root / "var/lib/containers/storage", "", scope.root / "run/podman/podman.sock");
  for (const User& user : scope.users) {
    add(scope.root / user.home.relative_path(), ".local/share/containers/storage",
        scope.root / user.runtime_folder().relative_path() / "podman/podman.sock");
  }
}

}  // namespace

const SourceKind kPodmanKind{"podman", SourceKind::Role::engine, read_table, open_one<PodmanSource>, discover};

Folder PodmanSource::open_store() {
  if (!root_) root_ = store_served_at(config_.socket);
  // A user can put a symlink on the way to their store, so only a path from the operator may have one.
  std::optional<Folder> root = config_.discovered ? Folder::open_without_symlinks(*root_) : Folder::open(*root_);
  if (root) return std::move(*root);
  throw Error{ErrorKind::failed, fmt::format("{} is not a folder, or a symlink leads to it", root_->native()),
              Hint{"add a podman source whose root is the graphRoot that `podman info` shows"}};
}

void PodmanSource::note_failure(const Error& error) {
  if (error.kind() == ErrorKind::disk_full || !config_.socket.empty()) return;
  failure_ = {fmt::format("{}; enable podman.socket for the store's owner", error.what()), {}};
}

std::optional<Folder> PodmanSource::open_run_root(const PodmanFolders& folders) {
  if (!run_root_) {
    if (!folders.has_unlisted_container()) return std::nullopt;
    if (failure_ && failure_->second.elapsed() < kRetryAfter) throw Error{ErrorKind::failed, failure_->first};
    try {
      run_root_ = PodmanClient{folders.root, config_.socket}.run_root();
    } catch (const Error& error) {
      note_failure(error);
      throw;
    }
  }
  // The path is the word of the store's owner, so root looks only into a folder of theirs.
  std::optional<Folder> folder = Folder::open(*run_root_);
  if (!folder || folder->stat("").value().st_uid == folders.root.stat("").value().st_uid) return folder;
  throw Error{ErrorKind::denied, fmt::format("{} does not belong to the store's owner", run_root_->native()),
              Hint{"correct runroot in that user's storage.conf"}};
}

PodmanContents PodmanSource::read_store(PodmanFolders& folders, Purpose purpose) {
  std::optional<std::string> problem;
  try {
    folders.run_root = open_run_root(folders);
  } catch (const Error& error) {
    problem = "it may have transient containers, whose list cannot be found: " + error.describe();
  }
  PodmanContents contents = read_podman_store(folders);
  if (problem) contents.problem = problem;
  add_podman_debris(folders.root, config_.remove_idle, purpose == Purpose::decide, contents);
  return contents;
}

Survey PodmanSource::survey(Purpose purpose) {
  PodmanFolders folders{open_store()};
  const Folder& root = folders.root;
  PodmanContents contents = read_store(folders, purpose);
  Survey survey{std::move(contents.listing),
                Engine{EngineKind::podman, root.path() / "overlay", "/var/tmp", "/var/tmp"}};
  survey.engine->containers = root.path() / "overlay-containers";
  survey.engine->find_container = [podman = PodmanClient{root, config_.socket}](const std::string& id) {
    return podman.container(id);
  };
  survey.containers = std::move(contents.containers);
  surveyed_ = survey.listing.items;
  carry_uses_to_parents(survey.listing.items);
  if (contents.problem) survey.problem = std::string{kNotPruned} + *contents.problem;
  if (purpose != Purpose::decide || surveyed_.empty() || survey.problem) return survey;

  if (!config_.prune_kubernetes && serves_kubelet(root)) {
    for (Item& image : survey.listing.items) image.hold = in_use("CRI-O uses this store (see prune_kubernetes)");
  }
  if (failure_ && failure_->second.elapsed() < kRetryAfter) survey.problem = failure_->first;
  try {
    PodmanClient{root, config_.socket}.check_service();
  } catch (const Error& error) {
    survey.problem = error.describe();
  }
  if (survey.problem) survey.problem->insert(0, kNotPruned);
  return survey;
}

Removal PodmanSource::remove(const Item& item) {
  PodmanFolders folders{open_store()};
  const PodmanContents contents = read_store(folders, Purpose::decide);
  if (contents.problem) return {contents.problem};
  const std::vector<Item>& images = contents.listing.items;
  const auto now = std::ranges::find(images, item.id, &Item::id);
  const auto then = std::ranges::find(surveyed_, item.id, &Item::id);
  if (now == images.end() && item.debris) return {"it came into use, or was gone already"};
  if (now == images.end()) return {};
  if (now->hold) return {now->hold->reason};
  if (then == surveyed_.end() || now->names != then->names) return {"it was tagged meanwhile"};
  if (now->last_used > then->last_used) return {"it was used meanwhile"};
  const auto needs_it = [&](const Item& other) { return std::ranges::count(other.parents, now - images.begin()) > 0; };
  if (std::ranges::any_of(images, needs_it)) return {"another image was built on it"};

  try {
    const PodmanClient podman{folders.root, config_.socket};
    if (item.kind == ItemKind::image) return remove_image(podman, *now, contents.manifest_lists.contains(item.id));
    const std::string name = item.id.substr(item.id.find('/') + 1);
    item.kind == ItemKind::anonymous_volume ? podman.remove_volume(name) : podman.remove_build_container(name);
    return {};
  } catch (const Error& error) {
    note_failure(error);
    throw;
  }
}

}  // namespace headroom
