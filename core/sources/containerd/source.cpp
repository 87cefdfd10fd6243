#include "core/sources/containerd/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/toml.h"
#include "core/sources/containerd/containers.h"
#include "core/sources/containerd/debris.h"
#include "core/sources/containerd/docker_namespaces.h"
#include "core/sources/containerd/images.h"
#include "core/sources/daemon.h"
#include "core/sources/layer_folder.h"
#include "model/naming.h"
#include "oci/digest.h"
#include "os/processes.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

using Holder = ContainerdHolder;

/// A kubelet that is being restarted still owns its images, so its pods count as much as its process.
bool has_kubelet(const std::vector<Holder>& holders) {
  const auto is_pod = [](const Holder& holder) { return holder.labels.contains("io.cri-containerd.kind"); };
  const auto is_kubelet = [](const RunningProcess& process) {
    return process.name == "kubelet" || process.name == "kubelite" || process.name.starts_with("k3s");
  };
  return std::ranges::any_of(holders, is_pod) || std::ranges::any_of(running_processes(), is_kubelet);
}

/// By the name it was started with, or by the snapshot beneath its own, since the name may have moved on.
bool runs(const Holder& container, const Holder& image) {
  if (container.name_space != image.name_space) return false;
  return container.target == image.name ||
         (container.layers.size() > 1 && std::ranges::count(image.tops, container.layers[1]) > 0);
}

/// Tags first, then digests, then the bare ids that CRI adds.
int rank_of(const std::string& name) { return Digest::parse(name) ? 2 : name.find('@') != std::string::npos ? 1 : 0; }

void add_images(const std::vector<Holder>& holders, Listing& listing) {
  std::vector<const Holder*> containers;
  for (const Holder& holder : holders) {
    if (holder.kind == Holder::Kind::container) containers.push_back(&holder);
  }
  for (const auto& [position, records] : add_containerd_images(holders, listing)) {
    Item& image = listing.items[position];
    image.id.insert(0, records.front()->name_space + "/");
    for (const Holder* record : records) {
      image.names.push_back(record->name);
      if (record->labels.contains("io.cri-containerd.pinned")) image.hold = in_use("pinned in containerd");
      for (const Holder* container : containers) {
        if (runs(*container, *record)) image.hold = in_use("used by container " + container->name);
      }
    }
    std::ranges::stable_sort(image.names, {}, rank_of);
  }
  carry_uses_to_parents(listing.items);
}

/// Drops the holders in Docker's namespaces, whose layers are for a docker source to explain. False if there are none.
bool leave_out_docker(std::vector<Holder>& holders, uid_t owner, Listing& listing) {
  const std::set<std::string> dockers = docker_namespaces(holders, owner);
  const auto is_dockers = [&](const Holder& holder) { return dockers.contains(holder.name_space); };
  for (const Holder& holder : holders) {
    if (!is_dockers(holder)) continue;
    for (const std::size_t layer : holder.layers) listing.layers[layer].foreign = true;
  }
  return std::erase_if(holders, is_dockers) > 0;
}

void hold_layers(const std::vector<Holder>& holders, const ContainerdDebris& debris, Listing& listing) {
  for (const Holder& holder : holders) {
    if (holder.kind == Holder::Kind::image || debris.add(holder, listing)) continue;
    for (const std::size_t layer : holder.layers) listing.layers[layer].held = true;
  }
  for (Layer& layer : listing.layers) {
    if (layer.foreign) layer.owner = "other-namespaces";
    if (layer.path.empty()) layer.except.emplace_back(Ballast::kFolder);
  }
  for (const Holder& holder : holders) {
    if (holder.kind != Holder::Kind::container) continue;
    for (const std::size_t top : holder.tops) {
      listing.layers[top].owner = "containers";
      listing.layers[top].part_of = holder.name;
    }
  }
}

/// Without them, neither an image's size nor the containers that run on it are known.
std::optional<std::string> unread_snapshots(const std::vector<Holder>& holders) {
  const auto holder = std::ranges::find_if(holders, [](const Holder& each) { return !each.other_snapshotter.empty(); });
  if (holder == holders.end()) return std::nullopt;
  return fmt::format(
      "it is counted, but not pruned: headroom cannot read the snapshotter \"{}\", which {} in the namespace {} "
      "uses; use overlayfs, and remove what the other has unpacked",
      holder->other_snapshotter, holder->name, holder->name_space);
}

std::optional<ContainerFacts> find_container(const Path& root, const std::string& id) {
  const std::optional<Folder> folder = Folder::open(root);
  Listing unused;
  for (const Holder& holder : folder ? read_containerd_store(*folder, {}, unused) : std::vector<Holder>{}) {
    if (holder.kind == Holder::Kind::container && holder.name == id)
      return ContainerFacts{.id = id, .name = id, .image = holder.target, .running = true, .labels = holder.labels};
  }
  return std::nullopt;
}

std::string namespace_of(const Item& image) { return image.id.substr(0, image.id.find('/')); }

void read_table(const TomlTable& table, SourceConfig& source) {
  table.allow_only({"kind", "host", "root", "prune_kubernetes"});
  source.socket = "/run/containerd/containerd.sock";
  source.prune_kubernetes = table.boolean("prune_kubernetes").value_or(false);
}

void discover(const DiscoveryScope& scope, std::vector<SourceConfig>& found) {
  for (const char* socket : {"run/containerd/containerd.sock", "run/k3s/containerd/containerd.sock"}) {
    if (is_usable_socket(scope.root / socket)) found.push_back({&kContainerdKind, scope.root / socket});
  }
}

}  // namespace

const SourceKind kContainerdKind{"containerd", SourceKind::Role::engine, read_table, open_one<ContainerdSource>,
                                 discover};

Survey ContainerdSource::survey(Purpose purpose) {
  const std::optional<Path> found =
      config_.root ? config_.root : Daemon{config_.socket}.folder_of(ContainerdFolders{}.database);
  if (!found) {
    throw Error{ErrorKind::unreachable, "cannot tell where this containerd keeps its data",
                Hint{fmt::format("start it and run as root, or set {} for this source", root_key())}};
  }
  root_ = *found;
  Survey survey = read_files();
  surveyed_ = survey.listing.items;
  if (purpose != Purpose::decide || survey.problem ||
      std::ranges::all_of(surveyed_, [](const Item& image) { return image.hold.has_value(); })) {
    return survey;
  }
  try {
    checked_output(ctr_({"version"}, kQuestionTimeout), "ctr version");
  } catch (const Error& error) {
    survey.problem = "it is counted, but not pruned: " + error.describe();
  }
  return survey;
}

Survey ContainerdSource::read_files() const {
  const std::optional<Folder> root = Folder::open(root_);
  if (!root) {
    throw Error{ErrorKind::failed, fmt::format("{} is not a folder on this host", root_.native()),
                Hint{fmt::format("correct this source's {}", root_key())}};
  }
  const ContainerdFolders folders;
  Survey survey{.listing = {.roots = {root_}}};
  std::vector<Holder> holders = read_containerd_store(*root, folders, survey.listing);
  const bool serves_docker = leave_out_docker(holders, root->stat("").value().st_uid, survey.listing);
  const ContainerdDebris debris{root_, config_.socket};
  hold_layers(holders, debris, survey.listing);
  add_images(holders, survey.listing);
  if (!serves_docker) add_unkept_data(*root, folders, debris.collect_command(), survey.listing);

  survey.containers = containers_among(holders);
  survey.problem = unread_snapshots(holders);

  const auto in_kubernetes = [](const Item& image) { return namespace_of(image) == kKubernetesNamespace; };
  if (add_pods_) {
    add_pods_(*root, holders, survey);
  } else if (!config_.prune_kubernetes && std::ranges::any_of(survey.listing.items, in_kubernetes) &&
             has_kubelet(holders)) {
    for (Item& image : survey.listing.items) {
      if (in_kubernetes(image) && !image.hold) image.hold = in_use("a kubelet manages it (see prune_kubernetes)");
    }
  }
  // The one that was found only because it serves Docker is not an engine that jobs use.
  if (!config_.discovered || std::ranges::count(survey.listing.items, ItemKind::image, &Item::kind) > 0) {
    survey.engine = {EngineKind::containerd, LayerFolder{*root, folders.snapshotter}.path(),
                     LayerFolder{*root, folders.content}.path(), root_};
    survey.engine->manifests = survey.engine->blobs / "blobs/sha256";
    survey.engine->find_container = std::bind_front(find_container, root_);
  }
  return survey;
}

Removal ContainerdSource::remove(const Item& item) {
  if (item.id == kUncollected) {
    ContainerdDebris{root_, config_.socket}.collect();
    return {};
  }
  if (item.debris) return ContainerdDebris{root_, config_.socket}.remove(item);
  // containerd deletes a name whatever uses it, so the check is all headroom's.
  const Survey survey = read_files();
  if (survey.problem) return {survey.problem};
  const std::vector<Item>& images = survey.listing.items;
  const auto now = std::ranges::find(images, item.id, &Item::id);
  const auto then = std::ranges::find(surveyed_, item.id, &Item::id);
  if (now == images.end()) return {};
  if (now->hold) return {now->hold->reason};
  if (then == surveyed_.end() || now->names != then->names || now->last_used > then->last_used) {
    return {"it was pulled or tagged meanwhile"};
  }
  const auto needs_it = [&](const Item& other) { return std::ranges::count(other.parents, now - images.begin()) > 0; };
  if (std::ranges::any_of(images, needs_it)) return {"another image would go with it"};
  std::vector<std::string> arguments{"--namespace", namespace_of(item), "images", "delete", "--sync", "--"};
  arguments.insert(arguments.end(), now->names.begin(), now->names.end());
  checked_output(ctr_(arguments, kRemovalTimeout), "ctr images delete");
  return {};
}

}  // namespace headroom
