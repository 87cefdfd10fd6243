#include "core/sources/podman/debris.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/word_list.h"
#include "core/sources/debris.h"
#include "core/sources/idle.h"
#include "core/sources/layer_folder.h"
#include "core/sources/podman/database.h"
#include "oci/digest.h"
#include "os/open_files.h"
#include "os/process_tree.h"
#include "os/processes.h"

namespace headroom {
namespace {

constexpr std::string_view kWorkingVerbs = "build bud pull load import commit push save from run copy add kube";

/// The upper folders of the containers and steps that run.
std::set<std::string> roots_of_processes() {
  std::set<std::string> folders;
  for (const RunningProcess& process : running_processes())
    folders.insert(mounts_of(process.pid).holding("/").option("upperdir").value_or(""));
  return folders;
}

class DebrisFinder {
 public:
  DebrisFinder(const Folder& root, const RemoveIdle& rules, bool walk, PodmanContents& contents)
      : root_{root}, rules_{rules}, walk_{walk}, contents_{contents} {}

  void run() {
    for (const PodmanContents::Stray& container : contents_.build_containers) add_build_container(container);
    for (const PodmanContents::Stray& layer : contents_.stray_layers) add_stray_layer(layer);
    add_unlisted_folders();
    add_anonymous_volumes();
    add_largest_logs(contents_.containers, "podman", listing_);
    if (owner_ != ::geteuid()) leave_remedies_to(owner_, listing_);
  }

 private:
  bool at_work(TimePoint made, const Layer& files) {
    if (!work_) work_.emplace(owner_);
    return work_->may_have(made, files);
  }

  /// Something of a job's may be in it, so it goes only by a rule.
  void make_subject_to(const std::string& setting, ItemKind kind, const std::string& name, Item& item) const {
    item.kind = kind;
    item.id = to_string(kind) + "/" + name;
    item.restore = Restore::rebuild;
    const auto rule = rules_.find(setting);
    if (rule != rules_.end() && walk_)
      item.last_used = std::max(item.last_used, last_changed(listing_.layers[item.layers.front()]));
    item.hold = rule == rules_.end() ? in_use("remove_idle." + setting + " is not set")
                                     : hold_until_idle(item.last_used, rule->second, "remove_idle." + setting);
  }

  void add_build_container(const PodmanContents::Stray& container) {
    const Layer& files = listing_.layers[container.layers.front()];
    if (at_work(container.made, files)) return;
    if (!running_) running_ = roots_of_processes();
    if (running_->contains(files.key() + "/diff")) return;
    Item& item = add_debris(listing_, container.name, container.layers, container.made,
                            {"a build that was killed, or buildah from without buildah rm",
                             fmt::format("{} rm --force {:.12}", podman_, container.id)});
    make_subject_to("build_containers", ItemKind::build_container, container.id, item);
  }

  void add_stray_layer(const PodmanContents::Stray& layer) {
    if (!is_quiet(layer.made) || at_work(layer.made, listing_.layers[layer.layers.front()])) return;
    add_debris(listing_, fmt::format("layer {:.12} of no image", layer.id), layer.layers, layer.made,
               {"a pull, load or build that was killed before it made its image",
                fmt::format("from Podman 5.2, run {} system check --quick --max 1m, and again with --repair if it "
                            "finds only layers; or pull the image again, and remove it",
                            podman_),
                true});
  }

  void add_unlisted_folders() {
    const std::optional<Folder> overlay = Folder::open(root_.path() / "overlay");
    if (!overlay) return;
    std::vector<std::string> paths;
    for (const std::string& name : overlay->names()) {
      if (Digest::parse("sha256:" + name) && !contents_.layer_ids.contains(name)) paths.push_back(name);
    }
    for (const std::string folder : {"tempdirs", "staging"}) {
      for (const std::string& name : overlay->names(folder)) paths.push_back(Path{folder} / name);
    }
    for (const std::string& path : paths) {
      const std::optional<struct stat> status = overlay->stat(path);
      const Layer layer{.root = overlay->path(), .path = path, .owner = "debris"};
      if (!status || !S_ISDIR(status->st_mode) || !is_quiet(changed_at(*status)) || at_work(changed_at(*status), layer))
        continue;
      add_debris(listing_, fmt::format("orphaned layer folder overlay/{:.32}", path), {add_layer(listing_, layer)},
                 changed_at(*status),
                 {"Podman was killed while it unpacked or removed a layer",
                  fmt::format("while nothing pulls or builds: {} system prune --external", podman_), true});
    }
  }

  void add_anonymous_volumes() {
    for (std::size_t i = 0; i < listing_.layers.size(); ++i) {
      const std::string name = listing_.layers[i].part_of;
      if (listing_.layers[i].owner != "volumes" || !is_anonymous_volume(name) ||
          contents_.volumes_in_use.contains(name))
        continue;
      if (!anonymous_) anonymous_ = read_anonymous_volumes(root_);
      const std::optional<Folder> place =
          anonymous_->contains(name) ? Folder::open(listing_.layers[i].root) : std::nullopt;
      const std::optional<struct stat> status = place ? place->stat(listing_.layers[i].path + "/_data") : std::nullopt;
      if (!status) continue;
      Item& item = add_debris(listing_, {}, {i}, changed_at(*status),
                              {"a container that was removed without --volumes", podman_ + " volume rm " + name});
      item.names = {name};
      make_subject_to("anonymous_volumes", ItemKind::anonymous_volume, name, item);
    }
  }

  const Folder& root_;
  const RemoveIdle& rules_;
  bool walk_;
  PodmanContents& contents_;
  Listing& listing_ = contents_.listing;
  std::string podman_ = shell_line({"podman", "--root", root_.path()});
  uid_t owner_ = root_.stat("").value().st_uid;
  // Each is found only if there is something to ask about.
  std::optional<PodmanWork> work_;
  std::optional<std::set<std::string>> running_;
  std::optional<std::set<std::string>> anonymous_;
};

}  // namespace

PodmanWork::PodmanWork(std::optional<uid_t> user) {
  for (const RunningProcess& process : running_processes()) {
    struct stat status {};
    if (!is_among(process.name, "podman buildah skopeo") || ::stat(process.entry("").c_str(), &status) != 0) continue;
    if (status.st_uid != 0 && status.st_uid != user.value_or(status.st_uid)) continue;
    const TimePoint started = time_of_tick(process.start) - std::chrono::seconds{1};  // Files' times are coarse.
    for (const std::string& word : command_line_of(process.pid)) {
      if (word == "service") oldest_service_ = std::min(oldest_service_, started);
      if (is_among(word, kWorkingVerbs)) oldest_command_ = std::min(oldest_command_, started);
    }
  }
}

bool PodmanWork::may_have(TimePoint made, const Layer& files) const {
  const TimePoint long_ago = wall_time() - std::chrono::hours{1};
  return oldest_command_ <= made || (oldest_service_ <= made && (made > long_ago || last_changed(files) > long_ago));
}

void add_podman_debris(const Folder& root, const RemoveIdle& rules, bool walk, PodmanContents& contents) {
  // What could not be read may be what needs them.
  try {
    if (!contents.problem) DebrisFinder{root, rules, walk, contents}.run();
  } catch (const Error& error) {
    log::debug("not all debris in {} is listed: {}", root.path().native(), error.what());
  }
}

}  // namespace headroom
