#pragma once

#include <optional>
#include <string>

#include "base/folder.h"
#include "core/sources/source.h"

namespace headroom {

/// The root of the store that the Podman service at `socket` works on.
Path store_served_at(const Path& socket);

/// The two ways to have Podman change a store.
class PodmanClient {
 public:
  /// An empty `socket` means the podman program, run as the user who owns `root`.
  PodmanClient(const Folder& root, Path socket);

  /// Throws unless the socket's service works on this store: ids are the same in every store.
  void check_service() const;

  /// Where Podman keeps what ends with a reboot. Slow.
  Path run_root() const;

  /// Drops a name, and with the last one or the id the image. Never by force, and never its parents. Returns
  /// Podman's reason if it refuses because the image is in use. Unless told that it `is_list`, Podman takes a
  /// manifest list to mean its image for this platform, and removes that.
  std::optional<std::string> remove(const std::string& name_or_id, bool is_list) const;
  void tag(const std::string& id, const std::string& name) const;
  /// A killed build leaves its container mounted, which Podman undoes only by force. So check that nothing uses it.
  void remove_build_container(const std::string& id) const;
  /// Podman refuses one that a container has.
  void remove_volume(const std::string& name) const;
  ContainerFacts container(const std::string& id) const;

 private:
  std::vector<std::string> program() const;

  Path root_;
  uid_t owner_;
  Path socket_;
};

}  // namespace headroom
