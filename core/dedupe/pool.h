#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "os/filesystem.h"
#include "store/state/index.h"

namespace headroom {

/// The committed layers of one filesystem, which every step of a dedupe works on. Their files stay in the index, and
/// are loaded a layer at a time.
struct Pool {
  Index& index;
  Filesystem filesystem;
  std::vector<const Layer*> layers;
  std::stop_token stop;

  Bytes hashed;
  std::uint64_t failures = 0;  ///< Files that had to be passed over.
  std::string first_failure;

  bool stopped() const { return stop.stop_requested(); }
  std::vector<FileRecord> files(std::size_t layer) const { return index.files(layers[layer]->key()); }
  void save(std::size_t layer, const std::vector<FileRecord>& files) { index.save_files(layers[layer]->key(), files); }

  void note_failure(const Error& error) {
    if (failures++ == 0) first_failure = error.describe();
  }
};

}  // namespace headroom
