#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace headroom {

/// A local, writable filesystem that can lend its room.
struct LocalDisk {
  std::string id;  ///< As `Filesystem` has it.
  Path folder;     ///< Where its part of the pool goes.
  Bytes size;
  Bytes available;
  Bytes taken;  ///< By the part that it already has.
};

/// The top folder of an engine's data.
struct EngineRoot {
  Path path;
  std::string disk;  ///< The id of the filesystem that it is on.
  Bytes size;
  Bytes available;  ///< On that filesystem.
};

/// The host, as far as `expand` goes by it.
struct ExpandFacts {
  std::vector<EngineRoot> roots;
  std::vector<LocalDisk> disks;
  std::optional<std::string> without_btrfs;  ///< Why it is not to be had.
  std::optional<Error> obstacle;             ///< Such as a container.
  bool expanded = false;                     ///< The roots are in the pool already, which can only grow.
};

/// The pool is the place to which the roots move.
struct ExpandPlan {
  enum class Method {
    join,  ///< The pool is a compressed btrfs filesystem over a file on each disk.
    move,  ///< The pool is a folder on one disk.
  };
  struct Part {
    Path disk;
    Bytes size;  ///< While the originals still take their room. For `move`, what the disk has free.
  };

  Method method = Method::join;
  std::vector<Path> roots;
  std::vector<Part> parts;
  Bytes to_copy;
  Bytes room_before;  ///< What the engines can write now: the least that a root's filesystem has free.
  Bytes room;         ///< The same afterwards, not counting compression. It is `room_before` after a refusal.
  std::optional<Error> refusal;
};

/// `keep` stays free on each disk: by default a tenth of its room. Touches no disk.
ExpandPlan plan_expansion(const ExpandFacts& facts, const std::optional<Amount>& keep);

}  // namespace headroom
