#include "oci/layout.h"

#include <fmt/core.h>

#include "base/error.h"

namespace headroom {

Layout Layout::open(const Path& path) {
  std::optional<Folder> folder = Folder::open(path);
  if (folder && folder->stat("index.json")) return Layout{std::move(*folder)};
  throw Error{ErrorKind::usage, fmt::format("{} is not an OCI layout: it has no index.json", path.native()),
              Hint{"name the folder that holds oci-layout, index.json and blobs"}};
}

Manifest Layout::index() const {
  const std::string name = folder_.path() / "index.json";
  const std::optional<std::string> text = folder_.read("index.json");
  if (!text) throw Error{ErrorKind::corrupt, name + " is missing", Hint{"export the layout again"}};
  Manifest index = Manifest::parse(*text, name);
  if (!index.is_index()) throw Error{ErrorKind::corrupt, name + " is not an index", Hint{"export the layout again"}};
  return index;
}

std::optional<Descriptor> Layout::find(std::string_view tag) const {
  const std::vector<Descriptor> entries = index().manifests;
  if (tag.empty() && entries.size() == 1) return entries.front();
  const std::string wanted{tag.empty() ? "latest" : tag};
  for (const Descriptor& entry : entries) {
    // Some tools write a whole image name there.
    const std::string name = entry.annotation(kTagAnnotation);
    if (name == wanted || name.ends_with(":" + wanted)) return entry;
  }
  return std::nullopt;
}

std::optional<std::string> Layout::read_blob(const Digest& digest, Bytes limit) const {
  std::optional<std::string> content = folder_.read(digest.blob_path(), limit);
  if (content && !digest.matches(*content)) {
    throw Error{ErrorKind::corrupt,
                fmt::format("{} does not hash to its name", (folder_.path() / digest.blob_path()).native()),
                Hint{"export the layout again"}};
  }
  return content;
}

std::optional<Manifest> Layout::manifest(const Digest& digest) const {
  const std::optional<std::string> text = read_blob(digest);
  if (!text) return std::nullopt;
  return Manifest::parse(*text, (folder_.path() / digest.blob_path()).native());
}

std::set<Digest> Layout::reachable(std::vector<Descriptor> roots) const {
  std::set<Digest> reached;
  std::set<Digest> followed;  // Apart from `reached`: one blob can be named both as a layer and as a manifest.
  while (!roots.empty()) {
    const Descriptor next = std::move(roots.back());
    roots.pop_back();
    reached.insert(next.digest);
    if (!next.is_manifest() || !followed.insert(next.digest).second) continue;
    if (const std::optional<Manifest> found = manifest(next.digest)) {
      for (Descriptor& reference : found->references()) roots.push_back(std::move(reference));
    }
  }
  return reached;
}

}  // namespace headroom
