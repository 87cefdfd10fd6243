#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/lease.h"
#include "model/listing.h"
#include "store/state/history.h"

namespace headroom {

/// What a host's jobs needed, and when. Everything points to earlier entries by position. docs/policy.md has its
/// text form.
struct Trace {
  struct Layer {
    Bytes size;
    Bytes download;
    double seconds = 0;  ///< To pull or build it.
  };

  struct Item {
    bool build_cache = false;  ///< Rather than an image, or anything else that LRU treats as one.
    std::string name;          ///< A tag, which moves to the item last used under it; or a build step's text.
    Restore restore = Restore::pull;
    std::vector<std::size_t> layers;
    std::vector<std::size_t> parents;
  };

  struct Job {
    TimePoint time;
    std::vector<std::size_t> uses;
    Bytes scratch;  ///< Needed only while it runs.
  };

  std::optional<Bytes> disk;
  std::vector<Layer> layers;
  std::vector<Item> items;
  std::vector<Job> jobs;  ///< In the order of time.
};

/// Throws a usage error that names the line.
Trace parse_trace(std::string_view text, std::string_view file_name);

/// The text of the trace that a host has recorded. It has each of these ended `jobs` with the uses of its time. Other
/// uses within a minute of each other are one job.
std::string trace_text(const UseHistory& history, const std::vector<Lease>& jobs, Bytes disk);

}  // namespace headroom
