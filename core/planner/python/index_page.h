#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace headroom {

/// A wheel or a source archive that an index, a folder or a lock file offers.
struct PackageFile {
  std::string location;  ///< A URL, or a path on this machine.
  std::optional<Bytes> size;
  std::string requires_python;
  bool yanked = false;
  bool has_metadata = false;  ///< At its URL with ".metadata" after it.
};

/// Reads a page of the simple repository API, in JSON or HTML, or any other page of links. Only links over HTTP count.
std::vector<PackageFile> read_index_page(const std::string& text, const std::string& url);

}  // namespace headroom
