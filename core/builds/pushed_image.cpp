#include "core/builds/pushed_image.h"

#include <fmt/core.h>

#include <map>

#include "base/parallel.h"

namespace headroom {

void copy_into_cache(const Reference& pushed, const Reference& cached, const CacheGrant& grant,
                     RegistryClient& client) {
  constexpr std::size_t kThreads = 4;
  const std::optional<std::string> text = client.manifest(pushed);
  if (!text) throw Error{ErrorKind::failed, fmt::format("{} is not in its registry", pushed.string())};
  const Manifest manifest = Manifest::parse(*text, pushed.string());
  if (manifest.is_index()) throw Error{ErrorKind::failed, fmt::format("{} is an index", pushed.string())};

  std::map<Digest, Reference> nearby;
  for (const CacheGrant::Repository& repository : grant.filled) {
    Reference earlier = cached;
    earlier.repository = repository.name;
    const std::optional<std::string> known = client.manifest(earlier);
    if (!known) continue;
    for (const Descriptor& blob : Manifest::parse(*known, earlier.string()).layers)
      nearby.emplace(blob.digest, earlier);
  }
  const std::vector<Descriptor> blobs = manifest.references();
  parallel_for(blobs.size(), kThreads, [&](std::size_t i) {
    const auto found = nearby.find(blobs[i].digest);
    client.copy_blob(found == nearby.end() ? pushed : found->second, cached, blobs[i]);
  });
  client.put_manifest(cached, manifest.media_type, *text);
}

}  // namespace headroom
