#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/folder.h"
#include "oci/manifest.h"

namespace headroom {

/// An OCI layout folder, for reading. No call leaves the folder, whatever its files say.
class Layout {
 public:
  explicit Layout(Folder folder) : folder_{std::move(folder)} {}
  /// Opens a path that the user named. Throws a usage error unless it holds an index.json.
  static Layout open(const Path& path);

  const Folder& folder() const { return folder_; }

  /// Throws a `corrupt` error if index.json is absent or broken.
  Manifest index() const;
  /// The index's entry for a tag. An empty tag means the only entry, or else `latest`.
  std::optional<Descriptor> find(std::string_view tag) const;

  std::optional<Fd> open_blob(const Digest& digest) const { return folder_.open_file(digest.blob_path()); }
  /// A small blob, checked against its digest. Nothing if it is absent.
  std::optional<std::string> read_blob(const Digest& digest, Bytes limit = kManifestLimit) const;
  /// Nothing if it is absent, as the other platforms of a partly copied image are.
  std::optional<Manifest> manifest(const Digest& digest) const;

  /// `roots` and all that they refer to at any depth, present or not. Throws if a manifest that is present cannot be
  /// read, as what it holds is then unknown.
  std::set<Digest> reachable(std::vector<Descriptor> roots) const;

 private:
  Folder folder_;
};

}  // namespace headroom
