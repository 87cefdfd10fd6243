#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "tests/support/images.h"
#include "tests/support/lab.h"

namespace headroom::test {

/// An image with /bin/busybox, and an incompressible file if `payload` is not zero.
Image runnable_image(Bytes payload = {}, std::uint64_t seed = 0);

/// A `[[source]]` table of the kind "layout" or "directory". Further keys may follow.
std::string path_source(const std::string& kind, const Path& pattern);

/// Sets the times of a file, or of a folder and all in it, two days back.
void make_old(const Path& path);

/// A build context whose Dockerfile copies the incompressible file "payload-SEED" onto `base`, then has `more`.
Path write_context(const Path& folder, const std::string& base, Bytes payload, std::uint64_t seed,
                   const std::string& more = {});

/// A Dockerfile step that writes nothing, and lasts until the test ends it.
class WaitingStep {
 public:
  WaitingStep();
  std::string instruction() const;
  /// Throws unless a build reaches the step in time.
  void await_start();
  void end() const;

 private:
  std::string seconds_;  ///< Tells its process from those of other steps.
  pid_t pid_ = 0;
};

/// The entry of `du --json` with this name. Throws if there is none.
Json item_named(const Json& du, const std::string& name);

/// The "name" of each removal in `prune --json`.
std::vector<std::string> removed_names(const Json& prune);

}  // namespace headroom::test
