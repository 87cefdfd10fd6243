#pragma once

#include <map>
#include <optional>
#include <string>

#include "oci/layout.h"
#include "store/cache/transfer/transfer.h"
#include "store/disk.h"

namespace headroom {

/// The files of a layout or an archive, for importing one of its images.
class SavedImages {
 public:
  /// An archive can only be read in order, so it is unpacked into `scratch`, for as long as this lives.
  SavedImages(const Location& location, const Path& scratch, const Progress& progress);

  /// The image that the location names. Where an older `docker save` wrote no manifest, one is made.
  Descriptor find();

  std::optional<cache::File> open_blob(const Digest& digest) const;
  /// Checked against its digest.
  std::optional<std::string> read_manifest(const Digest& digest) const;

 private:
  /// Scratch files, by their path in the archive.
  struct Unpacked : std::map<std::string, Path> {
    ~Unpacked();
  };

  void unpack(const Path& scratch, const Progress& progress);
  std::optional<cache::File> open(std::string path) const;
  std::optional<std::string> read(const std::string& path) const;
  Descriptor make_manifest(const Json& saved);
  Descriptor describe(const std::string& path);

  Location location_;
  std::optional<Layout> layout_;
  Unpacked unpacked_;
  std::map<std::string, std::string> links_;
  std::string made_manifest_;
};

}  // namespace headroom
