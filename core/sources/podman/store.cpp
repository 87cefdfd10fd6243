#include "core/sources/podman/store.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "core/sources/idle.h"
#include "core/sources/layer_folder.h"
#include "core/sources/podman/database.h"
#include "model/naming.h"
#include "oci/digest.h"
#include "oci/reference.h"
#include "store/state/ballast.h"

//   overlay-layers/layers.json           [{id, parent, diff-digest}], with the files of each in overlay/<id>
//   overlay-images/images.json           [{id, names, layer}], with its manifest and config in overlay-images/<id>
//   overlay-containers/containers.json   [{id, names, image, layer}], Buildah's working containers too
// Newer versions list layers and containers that need not survive a crash in volatile-*.json.

namespace headroom {
namespace {

/// An image's config is in a file named "=" and the base64 of "sha256:…".
constexpr std::string_view kConfigFilePrefix = "=c2hhMjU2O";
constexpr std::string_view kInstancesFile = "instances.json";
constexpr std::size_t kMostLayers = 500;

/// An id becomes a path and an argument of podman.
std::string id_in(const Json& record, std::string_view key) {
  std::string id = record[key].string();
  if (id.empty() ? key != "id" : Digest::parse("sha256:" + id).has_value()) return id;
  throw Error{ErrorKind::corrupt, fmt::format("\"{:.80}\" is not an id", id), Hint{"check the store with podman"}};
}

/// Podman finds an image by any tail of a name, "app:1" for "localhost/app:1", and by the digest that it pulled.
std::vector<std::string> aliases_of(const Json& record, std::string_view names) {
  std::vector<std::string> aliases;
  const std::optional<Digest> manifest = Digest::parse(record["digest"].string());
  for (const std::string& name : record[names].strings()) {
    for (std::size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
      aliases.push_back(name.substr(slash + 1));
    }
    const std::optional<Reference> reference = Reference::try_parse(name);
    if (reference && manifest) aliases.push_back(reference->at(*manifest).string());
  }
  return aliases;
}

/// The repositories of all names that an image has had, but those of "localhost/", which Podman makes up. It does not
/// note which of them it pulled.
std::vector<std::string> repositories_of(const Json& record) {
  std::set<std::string> repositories;
  for (const std::string& name : record["names-history"].strings()) {
    const std::optional<Reference> reference = Reference::try_parse(name);
    if (reference && !name.starts_with("localhost/")) repositories.insert(reference->name());
  }
  return {repositories.begin(), repositories.end()};
}

/// Whether Podman can take `word` to mean this image, by one of the record's `names` or by the start of its id.
bool means(const std::string& word, const Json& record, std::string_view names) {
  const Item image{
      .id = "sha256:" + record["id"].string(), .names = record[names].strings(), .aliases = aliases_of(record, names)};
  return image.id.starts_with(word.starts_with("sha256:") ? word : "sha256:" + word) ||
         std::ranges::count(words_for(image), familiar_name(word)) > 0;
}

/// Buildah notes nothing of its containers here, and CRI-O other things.
bool is_podmans(const Json& container) {
  const std::string notes = container["metadata"].string();
  return notes.find(R"("created-at")") != std::string::npos && notes.find(R"("pod-id")") == std::string::npos;
}

TimePoint made_at(const Json& record) { return parse_rfc3339(record["created"].string()).value_or(wall_time()); }

class PodmanStore {
 public:
  explicit PodmanStore(const PodmanFolders& folders) : folders_{folders} {}

  PodmanContents read() {
    // Holders first: what they name was written before them, so it is in the lists that are read later.
    const std::vector<Json> containers = folders_.records("containers");
    const std::vector<Json> images = folders_.records("images");
    for (const Json& layer : folders_.records("layers")) add_layer_record(layer);
    for (const Json& image : images) add_image(image);
    link_images();
    for (const auto& [id, layer] : layers_) {
      if (!in_images_.contains(id)) hold(id);  // A container's own, or part of a pull or build in progress.
    }
    for (const Json& container : containers) add_container(container);
    for (const auto& [id, layer] : layers_) {
      contents_.layer_ids.insert(id);
      if (!in_images_.contains(id) && !in_containers_.contains(id))
        contents_.stray_layers.push_back({id, {}, layer.made, {layer.files, layer.tar_headers}});
    }
    add_rest();
    contents_.problem = folders_.split_store();
    try {
      add_mounts(root_, images);
      if (folders_.run_root) add_mounts(*folders_.run_root, images);
    } catch (const Error& error) {
      contents_.problem = "what its containers mount cannot be told: " + error.describe();
    }
    return std::move(contents_);
  }

 private:
  struct StoredLayer {
    std::string parent;
    std::string diff_id;
    std::size_t files = 0;
    std::size_t tar_headers = 0;  ///< From which Podman puts the layer together again.
    TimePoint made;
  };

  /// Podman takes one image for another's parent if that has the same history and one step more.
  struct Lineage {
    std::string top;
    std::string history;
    std::string history_before;
    std::string instances;  ///< Of a manifest list: text that names the images in it.
    std::string source_url;
  };

  std::size_t add_own(const std::string& path, const char* owner, const std::string& stamp) {
    listed_.insert(path);
    return add_layer(listing_, {.root = root_.path(), .path = path, .owner = owner, .stamp = stamp});
  }

  void add_layer_record(const Json& record) {
    const std::string id = id_in(record, "id");
    if (layers_.contains(id)) return;
    const std::string diff_id = record["diff-digest"].string();
    const bool committed = !diff_id.empty() && record["flags"]["incomplete"].is_null();
    Layer files{.root = overlay_, .path = id, .owner = "images", .form = LayerForm::snapshot};
    if (committed) files.stamp = record["created"].string();
    if (committed) files.content = "sha256:" + id;  // A layer from a tar is named by its chain ID.
    layers_[id] = {id_in(record, "parent"), diff_id, add_layer(listing_, files),
                   add_own("overlay-layers/" + id + ".tar-split.gz", "images", files.stamp), made_at(record)};
  }

  /// The ids of a layer and of those beneath it.
  std::vector<std::string> chain(const std::string& top) const {
    std::vector<std::string> ids;
    for (auto layer = layers_.find(top); layer != layers_.end() && ids.size() < kMostLayers;) {
      ids.push_back(layer->first);
      layer = layers_.find(layer->second.parent);
    }
    return ids;
  }

  void hold(const std::string& top) {
    for (const std::string& id : chain(top)) {
      for (const std::size_t layer : {layers_[id].files, layers_[id].tar_headers}) listing_.layers[layer].held = true;
    }
  }

  void add_image(const Json& record) {
    const std::string id = id_in(record, "id");
    const std::string folder = "overlay-images/" + id;
    const std::string top = id_in(record, "layer");
    Item image{.kind = ItemKind::image, .id = "sha256:" + id, .names = record["names"].strings()};
    image.aliases = aliases_of(record, "names");
    image.layers = {add_own(folder, "images", "")};
    std::vector<std::string> tops = record["mapped-layers"].strings();
    tops.push_back(top);
    for (const std::string& each : tops) {
      for (const std::string& layer : chain(each)) {
        in_images_.insert(layer);
        image.layers.insert(image.layers.end(), {layers_[layer].files, layers_[layer].tar_headers});
      }
    }
    if (image.names.empty()) image.description = fmt::format("untagged {:.12}", id);
    if (!image.names.empty() && arrived_compressed(record)) image.repositories = repositories_of(record);
    image.restore = !image.repositories.empty() ? Restore::pull
                    : image.names.empty()       ? Restore::rebuild
                                                : Restore::never;
    if (const std::optional<struct stat> status = root_.stat(folder)) image.last_used = modified_at(*status);
    // Podman keeps no time of use, but reads this file whenever it puts a container on the image.
    const std::optional<Folder> overlay = top.empty() ? std::nullopt : Folder::open(overlay_);
    if (overlay) image.last_used = std::max(image.last_used, last_touched(*overlay, top + "/link"));
    lineages_.push_back(read_lineage(folder, top));
    image.source_url = lineages_.back().source_url;
    if (!lineages_.back().instances.empty()) contents_.manifest_lists.insert(image.id);
    listing_.items.push_back(std::move(image));
  }

  /// The manifest of a pulled image names compressed layers, and that of a built one plain tars.
  bool arrived_compressed(const Json& record) const {
    const std::string file = fmt::format("overlay-images/{}/manifest", record["id"].string());
    const std::vector<Json> blobs = Json::parse(root_.read(file, mib(4)).value_or("{}"), file)["layers"].elements();
    const auto top = layers_.find(record["layer"].string());
    return !blobs.empty() && top != layers_.end() && blobs.back()["digest"].string() != top->second.diff_id;
  }

  Lineage read_lineage(const std::string& folder, const std::string& top) const {
    Lineage lineage{.top = top, .instances = root_.read(fmt::format("{}/{}", folder, kInstancesFile)).value_or("")};
    for (const std::string& name : root_.names(folder)) {
      if (!name.starts_with(kConfigFilePrefix)) continue;
      const std::string file = fmt::format("{}/{}", folder, name);
      const Json configuration = Json::parse(root_.read(file).value_or("{}"), file);
      lineage.source_url = source_label_in(configuration);
      for (const Json& step : configuration["history"].elements()) {
        lineage.history_before = lineage.history;
        lineage.history = Digest::of(lineage.history + step["created"].string() + step["created_by"].string()).string();
      }
    }
    return lineage;
  }

  void link_images() {
    std::multimap<std::string, std::size_t> by_history;
    for (std::size_t i = 0; i < lineages_.size(); ++i) by_history.emplace(lineages_[i].history, i);
    for (std::size_t child = 0; child < lineages_.size(); ++child) {
      const Lineage& lineage = lineages_[child];
      const std::vector<std::string> layers = chain(lineage.top);
      const auto [first, last] = by_history.equal_range(lineage.history_before);
      for (auto parent = first; parent != last && !lineage.history_before.empty(); ++parent) {
        const std::string& top = lineages_[parent->second].top;
        if (top.empty() || std::ranges::count(layers, top) > 0) listing_.items[child].parents.push_back(parent->second);
      }
      // The images of `podman build --manifest` have no names, and wait to be pushed with their list.
      for (std::size_t member = 0; member < lineages_.size() && !lineage.instances.empty(); ++member) {
        const bool named = lineage.instances.find(listing_.items[member].id.substr(7)) != std::string::npos;
        if (named && lineages_[member].instances.empty()) listing_.items[child].parents.push_back(member);
      }
    }
  }

  void add_container(const Json& record) {
    const std::string top = id_in(record, "layer");
    hold(top);
    for (const std::string& layer : chain(top)) in_containers_.insert(layer);
    const std::string id = id_in(record, "id");
    const std::vector<std::string> names = record["names"].strings();
    const std::string name = names.empty() ? id.substr(0, 12) : names.front();
    if (layers_.contains(top)) {
      const StoredLayer& own = layers_[top];
      listing_.layers[own.files].owner = "containers";
      listing_.layers[own.files].part_of = id;
      if (record["metadata"].string().empty())
        contents_.build_containers.push_back({id, name, made_at(record), {own.files}});
    }
    const auto image = std::ranges::find(listing_.items, "sha256:" + record["image"].string(), &Item::id);
    if (image != listing_.items.end()) image->hold = in_use("used by container " + name);
  }

  void add_mounts(const Folder& place, const std::vector<Json>& images) {
    if (std::ranges::none_of(records_in(place, "containers"), is_podmans)) return;
    std::optional<std::vector<PodmanContainer>> containers = read_podman_databases(place);
    if (!containers) {
      throw Error{ErrorKind::failed, fmt::format("Podman's database is not in {}", place.path().native()),
                  Hint{"leave static_dir unset in containers.conf, and use transient_store only with SQLite"}};
    }
    for (PodmanContainer& container : *containers) {
      for (const std::string& word : container.mounted_images) {
        for (std::size_t i = 0; i < images.size(); ++i) {
          // The name may have moved on since a running container looked it up.
          if (means(word, images[i], "names") || (container.facts.running && means(word, images[i], "names-history")))
            listing_.items[i].hold = in_use("used by container " + container.facts.name);
        }
      }
      for (const std::string& volume : container.volumes) {
        contents_.volumes_in_use.insert(volume);
        container.facts.mounts.push_back(root_.path() / "volumes" / volume / "_data");
      }
      contents_.containers.push_back(std::move(container.facts));
    }
  }

  void add_rest() {
    std::vector<Layer> rest{{.root = root_.path(),
                             .except = {"overlay", "overlay-layers", "overlay-images", "overlay-containers", "volumes",
                                        std::string{Ballast::kFolder}},
                             .owner = "metadata"},
                            {.root = overlay_, .path = "l", .owner = "metadata"}};
    const LayerFolder containers{root_, "overlay-containers"};
    Layer containers_files = containers.layer("", "containers");
    const std::optional<Folder> folder_of_containers = containers.open();
    for (const std::string& id : folder_of_containers ? folder_of_containers->names() : std::vector<std::string>{}) {
      const std::string log = id + "/userdata/ctr.log";
      if (!folder_of_containers->stat(log)) continue;
      rest.emplace_back(containers.layer(log, "logs")).part_of = id;
      containers_files.except.push_back(containers.path_of(log));
    }
    rest.push_back(std::move(containers_files));
    const LayerFolder volumes{root_, "volumes"};
    const std::optional<Folder> folder_of_volumes = volumes.open();
    for (const std::string& name : folder_of_volumes ? folder_of_volumes->names() : std::vector<std::string>{})
      rest.emplace_back(volumes.layer(name, "volumes")).part_of = name;
    for (const char* folder : {"overlay-layers", "overlay-images"}) {
      for (const std::string& name : root_.names(folder)) {
        const std::string path = fmt::format("{}/{}", folder, name);
        if (!listed_.contains(path)) rest.push_back({.root = root_.path(), .path = path, .owner = "metadata"});
      }
    }
    for (Layer& layer : rest) listing_.layers[add_layer(listing_, std::move(layer))].held = true;
    listing_.roots = {root_.path()};
  }

  const PodmanFolders& folders_;
  const Folder& root_ = folders_.root;
  Path overlay_ = root_.path() / "overlay";  ///< A root of its own, as Podman mounts it on itself whenever it runs.
  PodmanContents contents_;
  Listing& listing_ = contents_.listing;
  std::map<std::string, StoredLayer> layers_;
  std::set<std::string> in_images_;
  std::set<std::string> in_containers_;
  std::set<std::string> listed_;
  std::vector<Lineage> lineages_;  ///< By item.
};

}  // namespace

PodmanContents read_podman_store(const PodmanFolders& folders) {
  const Folder& root = folders.root;
  const std::optional<struct stat> overlay = root.stat("overlay");
  if (overlay ? S_ISDIR(overlay->st_mode) : root.stat("overlay-layers").has_value()) return PodmanStore{folders}.read();
  throw Error{ErrorKind::failed, fmt::format("{} is not a Podman store with the overlay driver", root.path().native()),
              Hint{"name the graphRoot that `podman info` shows; other drivers cannot be read"}};
}

}  // namespace headroom
