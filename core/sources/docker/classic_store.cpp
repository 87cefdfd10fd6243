#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "core/sources/bolt.h"
#include "core/sources/buildkit/cache_records.h"
#include "core/sources/debris.h"
#include "core/sources/docker/stores.h"
#include "core/sources/layer_folder.h"
#include "model/naming.h"
#include "oci/digest.h"
#include "oci/reference.h"

// Under image/overlay2/:
//   layerdb/sha256/<chain ID>/{cache-id, parent}   a layer, whose files are in overlay2/<cache-id>
//   layerdb/mounts/<container>/{mount-id, init-id, parent}
//   imagedb/content/sha256/<id>   an image's configuration;  imagedb/metadata/sha256/<id>/{parent, lastUpdated}
// BuildKit's snapshots.db leads from a record to a chain ID, or else to a folder in overlay2/.

namespace headroom {
namespace {

class ClassicStore {
 public:
  ClassicStore(const Folder& root, Listing& listing)
      : root_{root},
        listing_{listing},
        overlay_{root, "overlay2"},
        metadata_{root, "image/overlay2"},
        image_{open(metadata_)} {}

  void list(const DockerLiveFacts& live) {
    CacheRecords records{root_, "buildkit/metadata_v2.db", listing_};
    records.mark_in_use(live.records_in_use);
    if (live.fragile_at) records.hold_source_stages();
    add_records(records);
    add_images(records);
    first_unowned_ = listing_.layers.size();
    add_containers(live.abandoned_before);
    add_other_layers(live.abandoned_before);
    add_orphans(live.abandoned_before);
    Layer links = overlay_.layer("l", "metadata");
    links.held = true;
    add_layer(listing_, std::move(links));
    listing_.roots.push_back(overlay_.root());
  }

 private:
  struct Chain {
    std::size_t files = 0;
    std::vector<std::size_t> layers;  ///< With those beneath it.
  };

  static Folder open(const LayerFolder& place) {
    if (std::optional<Folder> folder = place.open()) return std::move(*folder);
    throw Error{ErrorKind::failed, fmt::format("{} is missing", place.path().native())};
  }

  std::string word_in(const std::string& file) const {
    return std::string{trim(image_.read(file, kib(4)).value_or(""))};
  }

  std::size_t add_folder(const std::string& name, const char* owner) {
    const auto [known, added] = folders_.try_emplace(name, listing_.layers.size());
    if (added) listing_.layers.emplace_back(overlay_.layer(name, owner)).form = LayerForm::snapshot;
    return known->second;
  }

  /// Nothing for a layer that has gone meanwhile.
  const Chain* chain(const std::string& id, int depth = 0) {
    if (const auto known = chains_.find(id); known != chains_.end()) return &known->second;
    constexpr int kDeepest = 256;
    const std::optional<Digest> digest = Digest::parse(id);
    if (!digest || depth > kDeepest) return nullptr;
    const std::string folder = fmt::format("layerdb/sha256/{}", digest->hex());
    const std::string cache_id = word_in(folder + "/cache-id");
    if (cache_id.empty()) return nullptr;

    Chain made{add_folder(cache_id, "build-cache")};
    listing_.layers[made.files].content = id;
    listing_.layers[made.files].stamp = id;
    Layer record = metadata_.layer(folder, "build-cache");
    record.stamp = cache_id;
    if (const Chain* parent = chain(word_in(folder + "/parent"), depth + 1)) made.layers = parent->layers;
    made.layers.insert(made.layers.end(), {made.files, add_layer(listing_, std::move(record))});
    return &(chains_[id] = std::move(made));
  }

  void hold_chain(const std::string& id) {
    const Chain* found = chain(id);
    if (found == nullptr) return;
    for (const std::size_t layer : found->layers) {
      listing_.layers[layer].held = true;
      listing_.layers[layer].owner = "images";
    }
  }

  void add_records(CacheRecords& records) {
    const BoltFile snapshots{root_, "buildkit/snapshots.db"};
    for (const CacheRecords::Record& record : records.all()) {
      const BoltBucket entry = snapshots.root()[record.snapshot];
      const std::string chain_id{Digest::parse(record.snapshot) ? record.snapshot : entry.value("chainid")};
      if (const Chain* found = chain(chain_id)) {
        records.hold(record.id, found->layers, found->files);
        const auto made = record.snapshot == chain_id
                              ? image_.stat("layerdb/sha256/" + chain_id.substr(7) + "/cache-id")
                              : std::nullopt;
        if (made) records.note_arrival(record.id, modified_at(*made));
      } else if (chain_id.empty()) {
        const std::string committed{entry.value("committed")};
        const std::size_t layer = add_folder(committed.empty() ? record.snapshot : committed, "build-cache");
        if (!committed.empty()) listing_.layers[layer].stamp = record.snapshot;
        records.hold(record.id, {layer}, layer);
      }
    }
  }

  void add_images(const CacheRecords& records) {
    std::unordered_map<std::string, std::size_t> positions;
    for (const std::string& hex : image_.names("imagedb/content/sha256")) {
      std::optional<Item> image = read_image(hex, records);
      if (!image) continue;
      positions[image->id] = listing_.items.size();
      listing_.items.push_back(std::move(*image));
    }

    const Json names =
        Json::parse(image_.read("repositories.json").value_or(""), (image_.path() / "repositories.json").native());
    for (const auto& [repository, references] : names["Repositories"].members()) {
      for (const auto& [name, id] : references.members()) {
        const auto found = positions.find(id.string());
        if (found == positions.end()) continue;
        Item& image = listing_.items[found->second];
        image.names.push_back(familiar_name(name));
        // The engine names an image by digest once it has pulled or pushed it.
        const std::optional<Reference> reference = Reference::try_parse(name);
        if (reference && reference->digest && std::ranges::count(image.repositories, reference->name()) == 0)
          image.repositories.push_back(reference->name());
      }
    }
    for (const auto& [id, position] : positions) {
      Item& image = listing_.items[position];
      sort_image_names(image);
      image.restore = !image.repositories.empty() ? Restore::pull
                      : image.names.empty()       ? Restore::rebuild
                                                  : Restore::never;
      const auto parent = positions.find(word_in(fmt::format("imagedb/metadata/sha256/{}/parent", id.substr(7))));
      if (parent != positions.end()) image.parents.push_back(parent->second);
    }
  }

  std::optional<Item> read_image(const std::string& hex, const CacheRecords& records) {
    const std::string file = "imagedb/content/sha256/" + hex;
    const std::optional<struct stat> status = image_.stat(file);
    const std::optional<std::string> configuration = image_.read(file);
    if (!Digest::parse("sha256:" + hex) || !status || !configuration) return std::nullopt;

    const std::optional<TimePoint> tagged = parse_rfc3339(word_in("imagedb/metadata/sha256/" + hex + "/lastUpdated"));
    Item image{.kind = ItemKind::image,
               .id = "sha256:" + hex,
               .last_used = std::max(modified_at(*status), tagged.value_or(TimePoint{})),
               .arrived = modified_at(*status)};
    const Json described = Json::parse(*configuration, (image_.path() / file).native());
    image.source_url = source_label_in(described);
    std::vector<Digest> diff_ids;
    for (const std::string& text : described["rootfs"]["diff_ids"].strings()) {
      if (std::optional<Digest> digest = Digest::parse(text)) diff_ids.push_back(std::move(*digest));
    }
    if (const Chain* top = diff_ids.empty() ? nullptr : chain(chain_ids(diff_ids).back().string())) {
      image.layers = top->layers;
      image.last_used = std::max(image.last_used, records.last_read(top->files));
      image.uses = records.read_count(top->files);
      for (const std::size_t layer : image.layers) listing_.layers[layer].owner = "images";
    }
    return image;
  }

  /// BuildKit also mounts layers as containers do, with no container to them.
  void add_containers(TimePoint abandoned_before) {
    for (const std::string& container : image_.names("layerdb/mounts")) {
      const std::string folder = "layerdb/mounts/" + container;
      hold_chain(word_in(folder + "/parent"));
      std::vector<std::size_t> layers;
      for (const char* file : {"/mount-id", "/init-id"}) {
        const std::string name = word_in(folder + file);
        if (name.empty()) continue;
        Layer& layer = listing_.layers[layers.emplace_back(add_folder(name, "containers"))];
        layer.held = true;
        layer.part_of = container;
      }
      const std::optional<struct stat> status = image_.stat(folder);
      if (layers.empty() || !status || changed_at(*status) >= abandoned_before || has_container(container)) continue;
      std::vector<std::string> paths{image_.path() / folder};
      for (const std::size_t layer : layers) paths.push_back(listing_.layers[layer].key());
      add_debris(listing_, fmt::format("writable layer {:.12} of no container", container), layers, changed_at(*status),
                 {"dockerd was killed during a build, and still keeps the layers beneath this",
                  delete_with_docker_stopped(paths), true});
      std::ranges::copy(unowned_layers_of(word_in(folder + "/parent")),
                        std::back_inserter(listing_.items.back().layers));
    }
  }

  bool has_container(const std::string& id) const {
    const std::optional<Folder> containers = LayerFolder{root_, "containers"}.open();
    return !containers || containers->stat(id);
  }

  /// Those of a chain that neither an image nor a cache record has.
  std::vector<std::size_t> unowned_layers_of(const std::string& id) {
    const Chain* found = chain(id);
    std::vector<std::size_t> layers = found != nullptr ? found->layers : std::vector<std::size_t>{};
    std::erase_if(layers, [&](std::size_t layer) { return layer < first_unowned_; });
    return layers;
  }

  /// What remains in layerdb is being pulled, belongs to a record that was made just now, or was left by a kill.
  void add_other_layers(TimePoint abandoned_before) {
    std::vector<std::string> others = image_.names("layerdb/sha256");
    std::erase_if(others, [&](const std::string& hex) { return chains_.contains("sha256:" + hex); });
    for (const std::string& hex : others) hold_chain("sha256:" + hex);
    for (const std::string& hex : others) {
      const Chain* found = chain("sha256:" + hex);
      const std::optional<struct stat> status = image_.stat("layerdb/sha256/" + hex);
      if (found == nullptr || !status || changed_at(*status) >= abandoned_before) continue;
      const std::vector<std::size_t> own{found->files, found->layers.back()};
      add_debris(listing_, fmt::format("layer {:.12} of no image", hex), own, changed_at(*status),
                 {"dockerd was killed during a pull or a load, after it had unpacked this",
                  "pull or load that image again, which uses the layer, and then remove the image", true});
    }
  }

  /// A layer's folder is in no metadata until it is unpacked. Its link goes first when it is removed.
  void add_orphans(TimePoint abandoned_before) {
    const std::optional<Folder> overlay = overlay_.open();
    const std::optional<struct stat> links = overlay ? overlay->stat("l") : std::nullopt;
    if (!links) return;
    for (const std::string& name : overlay->names()) {
      const std::optional<struct stat> status =
          name == "l" || folders_.contains(name) ? std::nullopt : overlay->stat(name);
      if (!status || !S_ISDIR(status->st_mode) || changed_at(*status) >= abandoned_before) continue;
      const std::string link = "l/" + std::string{trim(overlay->read(name + "/link", kib(4)).value_or("none"))};
      if (!overlay->stat(link) && !is_quiet(modified_at(*links))) continue;
      Layer layer = overlay_.layer(name, "debris");
      layer.stamp = "orphan";
      const std::string remedy = "rm -rf --one-file-system " + shell_word(layer.key());
      add_debris(listing_, fmt::format("orphaned layer folder overlay2/{:.12}", name),
                 {add_layer(listing_, std::move(layer))}, changed_at(*status),
                 {"dockerd was killed while it unpacked or removed a layer", remedy, true});
    }
  }

  const Folder& root_;
  Listing& listing_;
  LayerFolder overlay_;
  LayerFolder metadata_;
  Folder image_;
  std::unordered_map<std::string, Chain> chains_;
  std::unordered_map<std::string, std::size_t> folders_;
  std::size_t first_unowned_ = 0;  ///< The layers from this position on are in no image or cache record.
};

}  // namespace

void list_classic_store(const Folder& root, const DockerLiveFacts& live, Listing& listing) {
  ClassicStore{root, listing}.list(live);
  list_docker_root(root, {"overlay2", "image/overlay2/layerdb/sha256"}, live, listing);
}

}  // namespace headroom
