#include "core/jobs/image_sizes.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/process.h"

namespace headroom {
namespace {

Manifest manifest_of(const Reference& image, RegistryClient& client) {
  if (const std::optional<std::string> text = client.manifest(image)) return Manifest::parse(*text, image.string());
  throw Error{ErrorKind::failed, fmt::format("its registry has no {}", image.string())};
}

ImageSize size_of(const Reference& image, const Manifest& manifest, RegistryClient& client) {
  const ImageConfig config = ImageConfig::parse(client.blob(image, *manifest.config), image.string());
  std::vector<ImageConfig::Step> steps = config.history;
  std::erase_if(steps, [](const ImageConfig::Step& step) { return !step.has_layer; });
  ImageSize size{image.familiar(), config.platform, {}, true};
  for (std::size_t i = 0; i < manifest.layers.size(); ++i) {
    const Descriptor& layer = manifest.layers[i];
    const bool described = steps.size() == manifest.layers.size() && !steps[i].created_by.empty();
    size.size += layer.size;
    size.layers.push_back(
        {"compressed layer",
         to_string(config.platform) + ": " + (described ? steps[i].created_by : layer.digest.string()), layer.size});
  }
  return size;
}

}  // namespace

std::vector<ImageSize> sizes_in_registry(const Reference& image, RegistryClient& client) {
  const Manifest top = manifest_of(image, client);
  if (!top.is_index()) return {size_of(image, top, client)};
  std::vector<ImageSize> sizes;
  for (const Descriptor& entry : top.manifests) {
    if (!entry.is_manifest() || entry.is_attestation()) continue;
    const Manifest manifest = manifest_of(image.at(entry.digest), client);
    if (!manifest.is_index()) sizes.push_back(size_of(image, manifest, client));
  }
  return sizes;
}

ImageSize size_in_engine(const std::string& image) {
  for (const char* program : {"docker", "podman"}) {
    try {
      const ProcessResult result = run_process({{program, "image", "inspect", "--", image}});
      const std::vector<Json> found = Json::parse(result.out, program).elements();
      if (result.exit_code != 0 || found.empty()) continue;
      const Json& described = found.front();
      return {image,
              Platform::of(described["Os"].string(), described["Architecture"].string(), described["Variant"].string()),
              described["Size"].bytes()};
    } catch (const Error&) {
      continue;  // That program is not installed, or its engine is down.
    }
  }
  throw Error{ErrorKind::failed, fmt::format("neither docker nor podman has {}", image)};
}

}  // namespace headroom
