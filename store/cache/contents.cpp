#include "store/cache/contents.h"

#include <algorithm>

#include "base/log.h"
#include "oci/manifest.h"

namespace headroom::cache {
namespace {

/// About 20 MiB.
constexpr std::size_t kMostLayers = 80'000;

/// A record of BuildKit's cache config names its result by position, as a top layer or as a chain. One without inputs
/// is a base.
std::set<std::string> results_of_steps(const Json& config) {
  const std::vector<Json> layers = config["layers"].elements();
  std::set<std::string> blobs;
  const auto add = [&](std::int64_t position) {
    if (position >= 0 && position < std::ssize(layers)) blobs.insert(layers[position]["blob"].string());
  };
  for (const Json& record : config["records"].elements()) {
    if (record["inputs"].elements().empty()) continue;
    for (const Json& result : record["layers"].elements()) add(result["layer"].integer());
    for (const Json& chain : record["chains"].elements()) {
      if (const std::vector<Json> links = chain["layers"].elements(); !links.empty()) add(links.back().integer());
    }
  }
  return blobs;
}

void apply_config(const std::string& text, const Digest& digest, Contents& contents) {
  if (contents.is_build_cache) {
    const std::set<std::string> steps = results_of_steps(Json::parse(text, digest.string()));
    for (Contents::Layer& layer : contents.layers) layer.is_step = steps.contains(layer.blob.string());
    return;
  }
  const std::vector<Digest> chains = chain_ids(ImageConfig::parse(text, digest.string()).diff_ids);
  if (chains.size() != contents.layers.size()) return;
  for (std::size_t i = 0; i < chains.size(); ++i) contents.layers[i].chain = chains[i];
}

/// False if a later try may find more, as a mirror gets the config after the manifest.
bool read_contents(const Blobs& blobs, const Digest& digest, Contents& contents) {
  const Manifest manifest = Manifest::parse(blobs.read_manifest(digest), digest.string());
  contents.is_build_cache = manifest.cache_config().has_value();
  const std::optional<Descriptor> config = contents.is_build_cache ? manifest.cache_config() : manifest.config;
  if (!config) return true;
  for (const Descriptor& layer : manifest.is_index() ? manifest.manifests : manifest.layers) {
    if (layer.digest != config->digest) contents.layers.push_back({layer.digest, layer.size});
  }
  if (!blobs.form(config->digest)) return false;
  apply_config(blobs.read_manifest(config->digest), config->digest, contents);
  return true;
}

}  // namespace

std::shared_ptr<const Contents> ContentsReader::of(const Digest& manifest) {
  if (const std::scoped_lock lock{mutex_}; known_.contains(manifest)) return known_.at(manifest);
  auto contents = std::make_shared<Contents>();
  try {
    if (!read_contents(blobs_, manifest, *contents)) return contents;
  } catch (const Error& error) {
    log::write(log::Level::debug, error.what());  // An artifact's config can be anything.
  }
  const std::scoped_lock lock{mutex_};
  if (known_.try_emplace(manifest, contents).second) layers_ += 1 + contents->layers.size();
  while (layers_ > kMostLayers) {
    layers_ -= 1 + known_.begin()->second->layers.size();
    known_.erase(known_.begin());
  }
  return contents;
}

}  // namespace headroom::cache
