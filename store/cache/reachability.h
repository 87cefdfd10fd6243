#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "store/cache/parts.h"

namespace headroom::cache {

struct Tag {
  std::string name;
  std::optional<Digest> manifest;  ///< Nothing if its file is damaged.
};

/// What leads to what in one repository, at one moment.
struct Graph {
  Repository repository;
  std::vector<Tag> tags;
  std::map<Digest, std::vector<Digest>> references;  ///< From each manifest to what it names.
  std::map<Digest, std::vector<Digest>> referrers;   ///< From a subject to the manifests that refer to it.
  std::set<Digest> linked;                           ///< The repository's manifests and blobs.
  std::vector<Digest> graced;                        ///< Those whose grace runs.
  /// Why some references are unknown, in which case everything in the repository has to stay.
  std::optional<std::string> problem;

  /// Those of `roots`, and of all that they lead to, which the repository has.
  std::set<Digest> reach(std::vector<Digest> roots) const;
  std::vector<Digest> tagged() const;
  /// "NAME:TAG", or "NAME@DIGEST".
  std::string name_of(const Tag& tag) const;
};

/// Exact while the caller holds the names' lock exclusively.
Graph read_graph(Cache::Parts& parts, const Repository& repository);
std::vector<Graph> read_graphs(Cache::Parts& parts);

}  // namespace headroom::cache
