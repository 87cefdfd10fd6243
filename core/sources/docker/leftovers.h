#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/folder.h"
#include "core/config/config.h"
#include "core/sources/docker/api.h"

/// What cancelled jobs leave in a Docker engine: builders, kind clusters, exited CI containers, GitLab's cache
/// volumes, and anonymous volumes that no container has. Other containers and volumes are never items.
namespace headroom {

struct Leftover {
  ItemKind kind = ItemKind::builder;
  std::string setting;  ///< Its key in `remove_idle`.
  std::string name;
  std::vector<std::string> containers;         ///< By id.
  std::vector<std::string> named_volumes;      ///< Each needs a removal of its own.
  std::vector<std::string> anonymous_volumes;  ///< These go with their containers.
  std::optional<Hold> hold;

  std::string id() const { return to_string(kind) + "/" + name; }
};

/// Sorts an engine's containers and volumes, as its API lists them, into leftovers. Asks nothing. From Docker 23,
/// anonymous volumes are `labelled` as such.
std::vector<Leftover> find_leftovers(const std::vector<DockerContainer>& containers, const std::vector<Json>& volumes,
                                     bool labelled);

/// Adds each leftover to a Docker source's listing as an item that holds the layers of its containers and volumes.
void list_leftovers(DockerApi& api, const Folder& root, const std::vector<DockerContainer>& containers,
                    const RemoveIdle& rules, Purpose purpose, Listing& listing);

/// Stops and removes its containers, then its volumes, never by force, unless it has been active since the survey.
Removal remove_leftover(DockerApi& api, const Folder& root, const Item& item, const RemoveIdle& rules);

}  // namespace headroom
