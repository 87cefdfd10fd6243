#include "store/cache/transfer/image_parts.h"

#include <fmt/core.h>

#include <set>

#include "base/error.h"

namespace headroom {
namespace {

constexpr int kDeepestNesting = 16;

class Gatherer {
 public:
  Gatherer(const ImageParts::Supply& supply, const std::string& place) : supply_{supply}, place_{place} {}

  ImageParts gather(const Descriptor& root) {
    if (!add_manifest(root, 0)) throw lacking("the manifest", root);
    parts_.summary.digest = root.digest.string();
    parts_.summary.blobs = parts_.blobs.size() + parts_.manifests.size();
    return std::move(parts_);
  }

 private:
  Error lacking(std::string_view what, const Descriptor& descriptor) const {
    return Error{ErrorKind::corrupt, fmt::format("{} lacks {} {}", place_, what, descriptor.digest.string()),
                 Hint{"save, export or pull the image again"}};
  }

  /// False if it is absent.
  bool add_manifest(const Descriptor& descriptor, int depth) {
    if (manifests_.contains(descriptor.digest)) return true;
    if (depth > kDeepestNesting) {
      throw Error{ErrorKind::corrupt, fmt::format("{} nests indexes more than {} deep", place_, kDeepestNesting)};
    }
    std::optional<std::string> text = supply_.manifest(descriptor);
    if (!text) return false;
    const std::vector<Descriptor> references = Manifest::parse(*text, descriptor.digest.string()).references();
    std::size_t absent = 0;
    for (const Descriptor& reference : references) {
      if (!reference.is_manifest()) {
        add_blob(reference);
      } else if (!add_manifest(reference, depth + 1) && ++absent == references.size()) {
        throw lacking("the manifest", reference);
      }
    }
    if (absent > 0) {
      parts_.summary.warnings.push_back(fmt::format("{} lacks {} of the {} manifests of an index; the rest were copied",
                                                    place_, absent, references.size()));
    }
    manifests_.insert(descriptor.digest);
    parts_.summary.bytes += Bytes{text->size()};
    parts_.manifests.push_back({descriptor.digest, descriptor.media_type, std::move(*text)});
    return true;
  }

  void add_blob(const Descriptor& descriptor) {
    if (!supply_.has_blob(descriptor.digest)) {
      if (!descriptor.is_foreign()) throw lacking("the blob", descriptor);
    } else if (blobs_.insert(descriptor.digest).second) {
      parts_.blobs.push_back(descriptor);
      parts_.summary.bytes += descriptor.size;
    }
  }

  const ImageParts::Supply& supply_;
  const std::string& place_;
  ImageParts parts_;
  std::set<Digest> manifests_;
  std::set<Digest> blobs_;
};

}  // namespace

ImageParts ImageParts::gather(const Descriptor& root, const Supply& supply, const std::string& place) {
  return Gatherer{supply, place}.gather(root);
}

}  // namespace headroom
