#pragma once

#include <vector>

#include "core/inventory/inventory.h"
#include "core/inventory/uses.h"
#include "store/state/index.h"

/// What `scan` does with the sources' listings once it has joined them. Each step has a file of its own.
namespace headroom {

/// Fills in the layers' sizes and what they share, from the index where it knows them and else from the disk, and
/// brings the index up to date. To `decide`, the last size will do for a layer that no removal can free, and
/// to `catch_up` for any layer that can change.
void size_layers(Inventory& inventory, Index& index, Purpose purpose);

/// Deals with one source's data lying inside a layer of another, before layers are measured: the outer layer leaves
/// it out, so that it counts once.
///
/// A builder's container goes only after its cache records. For other items, this notes what `find_holds` needs to keep
/// them: whose data they contain, and where each source has its home.
void separate_nested_sources(Inventory& inventory, const Path& state_folder);

/// The overlay mounts at the places where builders and containerd mount layers for a moment.
std::vector<Mount> temporary_mounts();

/// With its point, the id of the item for a stale mount.
constexpr std::string_view kStaleMount = "debris/mount";

/// Adds an item that holds the layers of each mount that no build uses. These `mounts` must have been there since
/// before the sources were asked what is in use.
void add_stale_mounts(Inventory& inventory, const std::vector<Mount>& mounts);

/// Gives the layers that only debris holds their own line in `status`.
void separate_debris(Inventory& inventory);

/// Fills in `ItemFacts::images`.
void link_records_to_images(Inventory& inventory);

/// Adds the new uses among the sightings of an inventory's items to the history that `replay` reads. Without any it
/// does nothing.
///
/// An item is described as an item line of a trace, but with its layers' lines in place of their names.
void record_history(const Inventory& inventory, const std::vector<Sighting>& sightings, Index& index);

/// Fills in what the engines need of the rest of the disk: their roots, and what their containers mount. It is kept in
/// the index, so that it stands while an engine does not answer or has taken its socket away, for as long as a root of
/// that engine is there. `usual_roots` count as such an engine's where no source has them.
void recall_engines(Inventory& inventory, Index& index, const std::vector<Path>& usual_roots);

}  // namespace headroom
