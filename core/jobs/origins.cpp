#include "core/jobs/origins.h"

#include <algorithm>
#include <unordered_map>

#include "base/folder.h"
#include "core/jobs/cache_scopes.h"
#include "core/jobs/ci.h"
#include "core/jobs/ownership.h"
#include "core/sources/kubernetes/images.h"
#include "core/sources/kubernetes/source.h"
#include "model/naming.h"
#include "oci/reference.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using ItemFacts = Inventory::ItemFacts;

constexpr std::size_t kMostProjects = 32;
/// A build enters the history this long after its end at the latest.
constexpr Duration kHistoryDelay = 30s;
constexpr Bytes kLargestConfiguration = kib(256);

/// Whether these jobs' projects are those of what is put down to them. Of jobs that only ran at the time, or only built
/// at the time of a use, that holds only if they are all of one project.
bool is_clear(const Owners& owners, bool even_if_several) {
  return (owners.known && even_if_several) || std::ranges::all_of(owners.leases, [&](const Lease* lease) {
           return lease->project == owners.leases.front()->project;
         });
}

/// A store of blobs does not say which is an image's configuration, and there are few small ones.
std::string source_label_among_blobs(const Inventory& inventory, const Item& image) {
  for (const std::size_t position : image.layers) {
    const Inventory::LayerFacts& layer = inventory.layers[position];
    if (layer.form != LayerForm::blob || layer.size.bytes > kLargestConfiguration) continue;
    try {
      const std::optional<Folder> root = Folder::open(layer.root);
      const std::string text = (root ? root->read(layer.path, kLargestConfiguration) : std::nullopt).value_or("");
      if (text.find(kSourceLabel) == std::string::npos) continue;
      if (std::string url = source_label_in(Json::parse(text, layer.content)); !url.empty()) return url;
    } catch (const Error&) {  // It is no configuration.
    }
  }
  return {};
}

/// "acme/web" for ghcr.io/acme/web:1, and "postgres" for postgres:16.
std::string repository_of(const Item& image) {
  const std::optional<Reference> name = image.names.empty() ? std::nullopt : Reference::try_parse(image.names.front());
  return !name ? "" : name->registry == "docker.io" ? name->at("").familiar() : name->repository;
}

/// Finds the origins of one source's contents.
class OriginFinder {
 public:
  OriginFinder(Inventory& inventory, std::size_t source, const std::vector<Lease>& leases, Origins stored)
      : inventory_{inventory}, position_{source}, leases_{leases}, stored_{std::move(stored)} {
    for (ItemFacts& item : inventory.items) {
      if (item.source != source) continue;
      items_.push_back(&item);
      if (const auto known = stored_.by_id.find(item.id); known != stored_.by_id.end()) item.origin = known->second;
    }
  }

  void run(Index& index) {
    if (source_.problem) return recall_parts();
    read_builds();
    for (ItemFacts* item : items_) {
      if (item->kind == ItemKind::image && !stored_.by_id.contains(item->id)) read_label(*item);
      // An image without an origin has a row too, so that its blobs are read once.
      if (item->kind == ItemKind::image || item->origin != Origin{}) lasting_.by_id[item->id] = item->origin;
    }
    pass_on_to_parents();
    for (ItemFacts* item : items_) {
      if (item->kind == ItemKind::cache_tag && is_build_cache(item->id)) {
        read_scope(*item);
      } else {
        ask_jobs(*item);
      }
    }
    for (ItemFacts* item : items_) {
      if (item->kind == ItemKind::image && item->origin.guessed_project.empty())
        item->origin.guessed_project = repository_of(*item);
    }
    recall_parts();
    for (const ContainerFacts& container : source_.containers)
      container.pod.empty() ? add_container(container) : add_pods_container(container);
    add_volumes();
    pass_on_from_parts();
    index.save_origins(source_.name, stored_, lasting_);
  }

 private:
  void read_builds() {
    struct stat status {};
    has_history_ = source_.engine && ::stat(source_.engine->history.c_str(), &status) == 0;
    // After the clock was set back, the history is read again.
    const TimePoint read = stored_.builds_read <= inventory_.time ? stored_.builds_read : TimePoint{};
    lasting_.builds_read = read;
    if (!has_history_ || modified_at(status) < read - 1s) return;
    std::optional<std::vector<PastBuild>> builds = read_past_builds(*source_.engine, read - kHistoryDelay);
    if (!builds) return;
    // The listing may lack what these have made. The next scan reads them again.
    std::erase_if(*builds, [&](const PastBuild& build) { return build.ended > inventory_.started; });
    match_builds(inventory_, *builds, leases_, items_);
    lasting_.builds_read = inventory_.started;
  }

  void read_label(ItemFacts& image) const {
    const std::string project =
        project_at(image.source_url.empty() ? source_label_among_blobs(inventory_, image) : image.source_url);
    if (!project.empty()) image.origin.guessed_project = project;
  }

  /// A scope names its project in lower case, or by a hash. A job of that project tells how it is really written.
  void read_scope(ItemFacts& tag) {
    if (!tag.origin.projects.empty()) return;
    const std::string part = project_part_in(tag.id);
    const auto job = std::ranges::find(leases_, part, [](const Lease& lease) { return project_part(lease.project); });
    if (job == leases_.end()) return add_project(part, tag.origin);
    add_project(job->project, tag.origin);
    add_project(job->project, lasting_.by_id[tag.id]);
  }

  /// A step belongs to whoever built on it.
  void pass_on_to_parents() {
    for (std::vector<ItemFacts*> pending = items_; !pending.empty();) {
      const ItemFacts& child = *pending.back();
      pending.pop_back();
      for (const std::size_t position : child.parents) {
        ItemFacts& parent = inventory_.items[position];
        if (parent.kind != child.kind) continue;
        const std::size_t before = parent.origin.projects.size();
        for (const std::string& project : child.origin.projects) {
          if (parent.origin.projects.size() < kMostProjects) add_project(project, parent.origin);
        }
        if (parent.origin.projects.size() > before) pending.push_back(&parent);
      }
    }
  }

  /// While one of several jobs still runs, its build may yet show whose the thing is.
  void credit(const Owners& owners, const std::string& id, Origin& origin) {
    const bool settled = std::ranges::all_of(
        owners.leases, [&](const Lease* lease) { return lease->ended && *lease->ended <= inventory_.started; });
    for (const Lease* lease : owners.leases) {
      add_project(lease->project, origin);
      if (settled && !lease->project.empty()) add_project(lease->project, lasting_.by_id[id]);
    }
  }

  void ask_jobs(ItemFacts& item) {
    // A builder has the records of all who use it, and a history knows better than the times of jobs.
    if (leases_.empty() || item.kind == ItemKind::builder || item.kind == ItemKind::pod) return;
    if (item.kind == ItemKind::build_cache && has_history_ &&
        !(item.origin.projects.empty() && item.origin.instruction.empty()))
      return;
    bool claimed = false;
    for (const Lease& lease : leases_) {
      // A name may have moved to a newer image since the job ended.
      if (!lease.admitted || !is_claimed(item, lease) ||
          (lease.ended && !ran_at(lease, item.arrived) && item.arrived > *lease.ended))
        continue;
      credit({{&lease}}, item.id, item.origin);
      claimed = true;
    }
    // A pod has only the images that it names, so the times of jobs say nothing of a node's.
    if (source_.kind == &kKubernetesKind && is_kubelets_image(item)) return;
    if (claimed || (item.kind != ItemKind::build_cache && !item.origin.projects.empty())) return;
    if (const Owners makers = makers_of(inventory_, item, leases_); is_clear(makers, true))
      credit(makers, item.id, item.origin);
    if (const Owners users = owners_of(item, item.last_used, leases_); is_clear(users, false))
      credit(users, item.id, item.origin);
  }

  Origin& part(const std::string& id) { return inventory_.part_origins[{position_, id}]; }

  void recall_parts() {
    for (const Inventory::LayerFacts& layer : inventory_.layers) {
      if (layer.source == position_ && layer.owner == "volumes" && source_.kind != &kKubernetesKind)
        volumes_[layer.key()] = layer.part_of;
      const auto known =
          layer.source == position_ && !layer.part_of.empty() ? stored_.by_id.find(layer.part_of) : stored_.by_id.end();
      if (known != stored_.by_id.end()) part(known->first) = lasting_.by_id[known->first] = known->second;
    }
  }

  void add_container(const ContainerFacts& container) {
    Origin& origin = part(container.id);
    if (const std::optional<JobIdentity> job = job_of(container)) {
      add_project(job->project, origin);
      add_project(job->project, lasting_.by_id[container.id]);
    }
    const Owners owners = origin.projects.empty() ? owners_of(container, leases_) : Owners{};
    if (is_clear(owners, true)) credit(owners, container.id, origin);
    const auto image = std::ranges::find(items_, container.image_id, &Item::id);
    if (image != items_.end()) {
      const Origin& of_image = (*image)->origin;
      origin.guessed_project = of_image.projects.size() == 1 ? of_image.projects.front() : of_image.guessed_project;
    }
    const auto share_with = [&](const std::string& id, Origin& other) {
      for (const std::string& project : origin.projects) add_project(project, other);
      const auto settled = lasting_.by_id.find(container.id);
      if (settled == lasting_.by_id.end()) return;
      for (const std::string& project : std::vector{settled->second.projects}) add_project(project, lasting_.by_id[id]);
    };
    if (image != items_.end()) share_with((*image)->id, (*image)->origin);
    for (const Path& mounted : container.mounts) {
      const auto volume = volumes_.find(mounted.parent_path());
      if (volume == volumes_.end()) continue;
      share_with(volume->second, part(volume->second));
      part(volume->second).guessed_project = origin.guessed_project;
    }
  }

  void add_pods_container(const ContainerFacts& container) {
    if (container.project.empty()) return;
    part(container.pod) = lasting_.by_id[container.pod] = {{container.project}};
    const auto image = std::ranges::find(items_, container.image_id, &Item::id);
    if (image == items_.end()) return;
    add_project(container.project, (*image)->origin);
    add_project(container.project, lasting_.by_id[container.image_id]);
  }

  /// A container that ran with --rm may have come and gone between two scans.
  void add_volumes() {
    for (const auto& [folder, name] : leases_.empty() ? decltype(volumes_){} : volumes_) {
      Origin& origin = part(name);
      struct stat status {};
      if (!origin.projects.empty() || ::lstat(folder.c_str(), &status) != 0) continue;
      if (const Owners present = owners_of(Item{}, modified_at(status), leases_); is_clear(present, false))
        credit(present, name, origin);
    }
  }

  /// For the items that are containers, volumes or logs.
  void pass_on_from_parts() {
    for (ItemFacts* item : items_) {
      if (item->kind == ItemKind::image || item->kind == ItemKind::build_cache || item->kind == ItemKind::builder)
        continue;
      for (const std::size_t layer : item->layers) {
        const auto found = inventory_.part_origins.find({position_, inventory_.layers[layer].part_of});
        if (found != inventory_.part_origins.end() && found->second != Origin{}) item->origin = found->second;
      }
    }
  }

  Inventory& inventory_;
  const std::size_t position_;
  const Inventory::SourceFacts& source_ = inventory_.sources[position_];
  const std::vector<Lease>& leases_;
  const Origins stored_;
  Origins lasting_;
  std::vector<ItemFacts*> items_;
  std::unordered_map<std::string, std::string> volumes_;  ///< Their names, by folder.
  bool has_history_ = false;
};

}  // namespace

void add_project(const std::string& project, Origin& origin) {
  if (project.empty() || std::ranges::count(origin.projects, project) > 0) return;
  if (origin.projects.size() >= kMostProjects) origin.projects.erase(origin.projects.begin());
  origin.projects.push_back(project);
}

void find_origins(Inventory& inventory, Index& index, const std::vector<Lease>& leases) {
  const Index::Batch batch{index};
  for (std::size_t source = 0; source < inventory.sources.size(); ++source)
    OriginFinder{inventory, source, leases, index.origins(inventory.sources[source].name)}.run(index);
  give_titles(inventory);
}

}  // namespace headroom
