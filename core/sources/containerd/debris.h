#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/sources/containerd/store.h"
#include "core/sources/source.h"

namespace headroom {

/// The id of the item for all that only waits for a store's collector.
constexpr std::string_view kUncollected = "debris/uncollected";

/// Lists what a store has that no holder keeps: what its collector has yet to take, and what it has lost track of.
/// Call it once all other items are listed and all held layers are marked. `collect` is a command that makes the
/// collector run.
void add_unkept_data(const Folder& root, const ContainerdFolders& folders, const std::string& collect,
                     Listing& listing);

/// The leases that cancelled and killed pulls and loads leave in a containerd, which keep their data for up to a day.
///
/// They are removed through ctr, also in Docker's namespace. Docker's own API can only end the leases of all pulls at
/// once, which fails those that are running, and has no call for those of loads.
class ContainerdDebris {
 public:
  /// A daemon with an `owner`, who is another user, is only looked at.
  ContainerdDebris(Path root, Path socket, std::optional<uid_t> owner = {})
      : root_{std::move(root)}, socket_{std::move(socket)}, owner_{owner} {}

  /// Adds an item for the holder, unless it is no such lease or containerd is working on its data.
  bool add(const ContainerdHolder& holder, Listing& listing) const;

  /// Looks at the lease again first.
  Removal remove(const Item& item) const;

  /// A command that makes the collector run, and running it.
  std::string collect_command() const;
  void collect() const;

 private:
  bool is_worked_on(const ContainerdHolder& lease, const Listing& listing) const;
  std::vector<std::string> ctr(const std::string& name_space) const;

  Path root_;
  Path socket_;
  std::optional<uid_t> owner_;
};

}  // namespace headroom
