#include "core/sources/podman/debris.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/word_list.h"
#include "core/sources/debris.h"
#include "core/sources/idle.h"
#include "core/sources/layer_folder.h"
#include "oci/digest.h"
#include "os/open_files.h"
#include "os/process_tree.h"
#include "os/processes.h"

namespace headroom {
namespace {

constexpr std::string_view kWorkingVerbs = "build bud pull load import commit push save from run copy add kube";

/// A step that the service runs has no client on this host.
bool has_a_process(const Layer& files) {
  return std::ranges::any_of(running_processes(), [&](const RunningProcess& process) {
    return mounts_of(process.pid).holding("/").option("upperdir") == files.key() + "/diff";
  });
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
  }

 private:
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
    for (const std::size_t layer : item.layers) listing_.layers[layer].owner = to_string(kind) + "s";
  }

  void add_build_container(const PodmanContents::Stray& container) {
    if (podman_has_run_since(container.made) || has_a_process(listing_.layers[container.layers.front()])) return;
    Item& item = add_debris(listing_, container.name, container.layers, container.made,
                            {"a build that was killed, or buildah from without buildah rm",
                             fmt::format("{} rm --force {:.12}", podman_, container.id)});
    make_subject_to("build_containers", ItemKind::build_container, container.id, item);
  }

  void add_stray_layer(const PodmanContents::Stray& layer) {
    if (!is_quiet(layer.made) || podman_has_run_since(layer.made)) return;
    add_debris(listing_, fmt::format("layer {:.12} of no image", layer.id), layer.layers, layer.made,
               {"a pull, load or build that was killed before it made its image",
                fmt::format("while nothing pulls or builds, with Podman 5.2 or later: {} system check --quick --repair "
                            "--max 1m; with an older one, pull the image again and remove it",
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
      if (!status || !S_ISDIR(status->st_mode) || !is_quiet(changed_at(*status)) ||
          podman_has_run_since(changed_at(*status)))
        continue;
      const Layer layer{.root = overlay->path(), .path = path, .owner = "debris"};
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
      const std::optional<Folder> place = Folder::open(listing_.layers[i].root);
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
};

}  // namespace

bool podman_has_run_since(TimePoint time) {
  return std::ranges::any_of(running_processes(), [&](const RunningProcess& process) {
    return is_among(process.name, "podman buildah skopeo") &&
           time_of_tick(process.start) <= time + std::chrono::seconds{1} &&
           std::ranges::any_of(command_line_of(process.pid),
                               [](const std::string& word) { return is_among(word, kWorkingVerbs); });
  });
}

void add_podman_debris(const Folder& root, const RemoveIdle& rules, bool walk, PodmanContents& contents) {
  // What could not be read may be what needs them.
  if (!contents.problem) DebrisFinder{root, rules, walk, contents}.run();
}

}  // namespace headroom
