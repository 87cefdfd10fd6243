#include "core/planner/steps/image_lookups.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "oci/layout.h"

namespace headroom {
namespace {

using Kind = PlanStore::Kind;

constexpr int kDeepestIndex = 4;
constexpr std::size_t kMostManifests = 1000;

Error not_cached() {
  return Error{ErrorKind::unreachable, "no earlier plan has read it", Hint{"plan once without --offline"}};
}

Error not_in_registry(const Reference& reference) {
  return Error{ErrorKind::failed, fmt::format("{} does not have it", reference.registry),
               Hint{"check its name, or push it first"}};
}

std::string encode(const LayerSize& size) {
  return fmt::format("{} {} {} {} {} {}", static_cast<int>(size.basis), size.tar.count, size.tar_low.count,
                     size.tar_high.count, size.on_disk.bytes.count, size.on_disk.inodes);
}

std::optional<LayerSize> decode_size(const std::string& text) {
  std::vector<std::uint64_t> n;
  for (const std::string_view word : split(text, ' ')) n.push_back(parse_unsigned(word).value_or(0));
  if (n.size() != 6 || n[0] > 1) return std::nullopt;
  return LayerSize{static_cast<LayerSize::Basis>(n[0]), {n[1]}, {n[2]}, {n[3]}, {{n[4]}, n[5]}};
}

}  // namespace

ImageName ImageName::in_layout(std::string_view text) {
  ImageName image;
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    image.reference.digest = Digest::parse(text.substr(at + 1));
    if (image.reference.digest) text = text.substr(0, at);
  }
  if (const std::size_t colon = text.rfind(':'); colon != std::string_view::npos && is_tag(text.substr(colon + 1))) {
    image.reference.tag = text.substr(colon + 1);
    text = text.substr(0, colon);
  }
  image.layout = text.empty() ? "." : text;
  return image;
}

std::string ImageName::string() const {
  if (layout.empty()) return reference.string();
  return fmt::format("oci-layout://{}{}{}", layout.native(), reference.tag.empty() ? "" : ":" + reference.tag,
                     reference.digest ? "@" + reference.digest->string() : "");
}

Digest ImageLookups::resolve(const ImageName& image) {
  const Reference& reference = image.reference;
  if (reference.digest) return *reference.digest;
  if (!image.layout.empty()) {
    if (const std::optional<Descriptor> entry = Layout::open(image.layout).find(reference.tag)) return entry->digest;
    throw Error{ErrorKind::usage, fmt::format("{} has no tag \"{}\"", image.layout.native(), reference.version()),
                Hint{"name one of the tags in its index.json, as oci-layout://FOLDER:TAG"}};
  }
  if (client_ == nullptr) {
    if (auto digest = Digest::parse(store_.get(Kind::tag, reference.string()).value_or(""))) return *digest;
    throw not_cached();
  }
  const std::optional<Digest> digest = client_->resolve(reference);
  if (!digest) throw not_in_registry(reference);
  store_.put(Kind::tag, reference.string(), digest->string());
  return *digest;
}

const std::string& ImageLookups::document(const ImageName& image, const Descriptor& descriptor) {
  const Digest& digest = descriptor.digest;
  return documents_.get(image.layout.native() + image.reference.name() + digest.string(), [&]() -> std::string {
    if (!image.layout.empty()) {
      if (std::optional<std::string> text = Layout::open(image.layout).read_blob(digest)) return *text;
      throw Error{ErrorKind::corrupt, fmt::format("{} lacks {}", image.layout.native(), digest.blob_path()),
                  Hint{"copy the image into it again, with all its platforms"}};
    }
    std::optional<std::string> text = store_.get(Kind::document, digest.string());
    if (text && digest.matches(*text)) return *text;
    if (client_ == nullptr) throw not_cached();
    text = descriptor.is_manifest() ? client_->manifest(image.reference.at(digest))
                                    : client_->blob(image.reference, descriptor);
    if (!text) throw not_in_registry(image.reference);
    store_.put(Kind::document, digest.string(), *text);
    return *text;
  });
}

const std::vector<std::string>& ImageLookups::tags(const Reference& repository) {
  return tags_.get(repository.name(), [&]() -> std::vector<std::string> {
    const std::string key = "the tags of " + repository.name();
    try {
      if (client_ == nullptr) return Json::parse(store_.get(Kind::tag, key).value_or("[]"), key).strings();
      std::vector<std::string> listed = client_->tags(repository);
      store_.put(Kind::tag, key, Json{listed}.dump());
      return listed;
    } catch (const Error& error) {
      log::debug("{} are not known: {}", key, error.what());
      return {};
    }
  });
}

const Manifest& ImageLookups::top(const ImageName& image) {
  return tops_.get(image.string(), [&] {
    const std::string& text = document(image, {std::string{media_type::kOciIndex}, resolve(image)});
    return Manifest::parse(text, "the manifest of " + image.string());
  });
}

Lookup ImageLookups::select(const ImageName& image, const Platform& platform) {
  const auto manifest_at = [&](const Descriptor& entry) {
    return Manifest::parse(document(image, entry), "a manifest of " + image.string());
  };
  const auto config_of = [&](const Manifest& manifest) {
    return ImageConfig::parse(document(image, *manifest.config), "the config of " + image.string());
  };
  Lookup found{.status = Lookup::Status::lacks_platform};
  std::vector<Descriptor> entries;
  std::vector<Platform> platforms;
  std::size_t listed = 0;
  const std::function<void(const Manifest&, int)> gather = [&](const Manifest& index, int depth) {
    for (const Descriptor& entry : index.manifests) {
      if (++listed > kMostManifests) return;
      if (!entry.is_manifest() || entry.is_attestation()) continue;
      const std::optional<Manifest> unlabelled = entry.platform ? std::nullopt : std::optional{manifest_at(entry)};
      if (unlabelled && unlabelled->is_index()) {
        if (depth < kDeepestIndex) gather(*unlabelled, depth + 1);
        continue;
      }
      entries.push_back(entry);
      platforms.push_back(unlabelled ? config_of(*unlabelled).platform : *entry.platform);
      if (std::ranges::count(found.offered, platforms.back()) == 0) found.offered.push_back(platforms.back());
    }
  };

  Manifest manifest = top(image);
  const bool bare = !manifest.is_index();
  for (int depth = 0; manifest.is_index(); ++depth) {
    entries.clear();
    platforms.clear();
    gather(manifest, 0);
    const std::optional<std::size_t> best = best_match(platform, platforms);
    if (!best || depth == kDeepestIndex) return found;
    manifest = manifest_at(entries[*best]);
  }
  found.config = config_of(manifest);
  if (bare && !found.config.platform.architecture.empty()) {
    // A builder would use it whatever it is for, and publish its files under the wrong platform.
    found.offered = {found.config.platform};
    if (!platform.runs(found.config.platform)) return found;
  }
  const std::vector<Digest> chains = chain_ids(found.config.diff_ids);
  if (chains.size() != manifest.layers.size()) {
    throw Error{ErrorKind::corrupt,
                fmt::format("{} has {}, but its config lists {}", image.string(),
                            counted(manifest.layers.size(), "layer"), chains.size()),
                Hint{"check that it is an image, and push it again"}};
  }
  for (std::size_t i = 0; i < chains.size(); ++i)
    found.layers.push_back({image, manifest.layers[i], chains[i].string()});
  found.status = Lookup::Status::found;
  return found;
}

const Lookup& ImageLookups::lookup(const ImageName& image, const Platform& platform) {
  return lookups_.get(image.string() + " " + to_string(platform), [&]() -> Lookup {
    try {
      return select(image, platform);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::corrupt && error.hint().empty()) {
        throw Error{error.kind(), error.what(), Hint{"push or export the image again"}};
      }
      if (error.kind() == ErrorKind::corrupt || error.kind() == ErrorKind::usage) throw;
      return {.problem = error.describe()};
    }
  });
}

const std::vector<CachedLayer>& ImageLookups::cache_layers(const ImageName& cache) {
  return caches_.get(cache.string(), [&]() -> std::vector<CachedLayer> {
    try {
      const std::optional<Descriptor> config = top(cache).cache_config();
      if (!config) return {};
      const std::vector<Descriptor> blobs = top(cache).references();
      const std::vector<Json> entries = Json::parse(document(cache, *config), cache.string())["layers"].elements();
      std::vector<CachedLayer> layers;
      for (const Json& entry : entries) {
        const auto blob =
            std::ranges::find(blobs, entry["blob"].string(), [](const Descriptor& d) { return d.digest.string(); });
        if (blob == blobs.end()) return {};
        const std::int64_t parent = entry["parent"].integer();
        layers.push_back({{cache, *blob}});
        if (parent >= 0 && parent < std::ssize(entries)) layers.back().parent = parent;
      }
      return layers;
    } catch (const Error& error) {
      log::debug("no sizes from {}: {}", cache.string(), error.what());
      return {};
    }
  });
}

std::optional<LayerSize> ImageLookups::probe(const ImageLayer& layer) {
  const Descriptor& blob = layer.blob;
  if (!layer.image.layout.empty()) {
    const std::optional<Fd> file = Layout::open(layer.image.layout).open_blob(blob.digest);
    return file ? std::optional{probe_file(*file, blob.digest.string(), blob.size)} : std::nullopt;
  }
  if (auto known = decode_size(store_.get(Kind::layer_size, blob.digest.string()).value_or(""))) return known;
  if (client_ == nullptr || !blob.urls.empty()) return std::nullopt;
  const LayerSize size = probe_layer(blob.size, [&](std::uint64_t offset, Bytes length) {
    return client_->range(layer.image.reference, blob.digest, offset, length);
  });
  if (size.basis != LayerSize::Basis::assumed) store_.put(Kind::layer_size, blob.digest.string(), encode(size));
  return size;
}

const LayerSize& ImageLookups::size(const ImageLayer& layer) {
  return sizes_.get(layer.blob.digest.string(), [&] {
    try {
      if (const std::optional<LayerSize> size = probe(layer)) return *size;
    } catch (const Error& error) {
      log::warning("assuming the size of a layer of {}: {}", layer.image.string(), error.describe());
    }
    return assume_layer(layer.blob.size);
  });
}

std::optional<double> ImageLookups::measure_rate(const ImageLayer& layer) {
  if (client_ == nullptr || !layer.image.layout.empty() || layer.blob.size < mib(1)) return std::nullopt;
  try {
    const Bytes length = std::clamp(layer.blob.size.scaled(0.005), kib(512), mib(64));
    return client_->measure_rate(layer.image.reference, layer.blob.digest, length);
  } catch (const Error& error) {
    log::debug("no pull rate: {}", error.what());
    return std::nullopt;
  }
}

LayerSize probe_file(const Fd& file, const std::string& name, Bytes size) {
  return probe_layer(size, [&](std::uint64_t offset, Bytes length) {
    std::string data(length.count, '\0');
    data.resize(read_at(file, name, offset, data));
    return std::optional{data};
  });
}

}  // namespace headroom
