#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/lease.h"
#include "oci/platform.h"

namespace headroom {

struct Budgets {
  struct ImageLimit {
    std::optional<Platform> platform;  ///< None: each platform that has no limit of its own.
    Bytes size;

    /// "500MB" or "linux/arm64=600MB"
    static ImageLimit parse(std::string_view text);
  };

  std::optional<Bytes> peak;
  std::optional<Bytes> left_behind;
  std::optional<Amount> growth;        ///< Of the peak, over that of earlier runs.
  std::vector<ImageLimit> image_size;  ///< Of two for one platform, the later counts.
};

/// Reads the `[budget]` table of a `.headroom.toml`.
Budgets parse_budgets(std::string_view text, std::string_view file_name);

/// The `.headroom.toml` in `folder` or above it, up to the top of the repository.
std::optional<Path> find_budget_file(const Path& folder);

struct ImageSize {
  std::string name;
  Platform platform;
  Bytes size;
  bool in_registry = false;  ///< The size is that of the compressed layers there; otherwise it is the engine's figure.
  std::vector<Part> layers;
};

/// One job, judged.
struct JobAccount {
  struct Check {
    std::string budget;   ///< "peak", "left_behind", "growth" or "image_size"
    std::string subject;  ///< The image and platform, for an image's size.
    Bytes actual;
    Bytes limit;

    bool over() const { return actual > limit; }
  };

  Lease lease;
  std::optional<Bytes> usual_peak;  ///< The median of its last earlier runs.
  std::vector<ImageSize> images;
  std::vector<Check> checks;

  bool over() const;
  std::vector<Part> largest_layers(std::size_t count) const;
};

/// `jobs` is the history, newest first, in which the earlier runs are looked for.
JobAccount judge(const Lease& lease, const std::vector<Lease>& jobs, std::vector<ImageSize> images,
                 const Budgets& budgets);

}  // namespace headroom
