#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/files.h"
#include "oci/platform.h"

namespace headroom {

struct Gpu {
  std::string vendor;  ///< "nvidia", "amd", "intel"
  std::string model;   ///< Its PCI id, "10de:20b0", where its driver gives no name.
  std::optional<Bytes> memory;
};

/// What the host has besides disks. Memory and CPUs are within the limits of this process's control groups.
struct Resources {
  Bytes memory;
  Bytes memory_available;  ///< Counts page cache that the kernel would give up.
  double cpus = 0;
  std::vector<Gpu> gpus;
  /// This machine's platform, then the others that its processor runs: amd64/v2, amd64/v3, 386.
  std::vector<Platform> native;
  /// Those with an emulator that works inside containers. A builder's image can bring more of its own.
  std::vector<Platform> emulated;
};

std::string host_name();
/// By which a CI system selects this host: those that are configured, else its name.
std::vector<std::string> host_labels(const std::vector<std::string>& configured);

/// Whether the kernel hands this platform's programs to an emulator, tried as a builder tries it: by starting one. It
/// is false wherever binfmt_misc is mounted at its usual place, since `read_resources` then knows.
bool has_unlisted_emulator(const Platform& platform);

/// Reads /proc and /sys below `root`. What cannot be read counts as absent or unlimited.
Resources read_resources(const Path& root = "/", const Platform& machine = Platform::native());

}  // namespace headroom
