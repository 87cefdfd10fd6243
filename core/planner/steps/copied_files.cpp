#include "core/planner/steps/copied_files.h"

#include <algorithm>

#include "oci/path_pattern.h"
#include "os/mounts.h"

namespace headroom {
namespace {

namespace fs = std::filesystem;

std::string from_root(const Path& path) { return path_in("/", path).relative_path(); }

std::optional<Path> find_among(const LocalFiles& files, const Path& path) {
  if (!lies_in(path, files.destination)) return std::nullopt;
  const Path below = path.lexically_relative(files.destination);
  std::error_code absent;
  const Path context = fs::canonical(files.folder, absent);
  for (const std::string& source : files.patterns) {
    // A folder's content is copied, and a file either gets the destination's name or keeps its own.
    std::vector<std::string> candidates{from_root(source / below)};
    const std::string beside = from_root(files.by_rules ? below : Path{source}.parent_path() / below);
    const bool keeps_name =
        files.by_rules || (!below.has_parent_path() && PathPattern::of_source(source).matches(beside));
    if (keeps_name) candidates.push_back(beside);
    for (const std::string& candidate : candidates) {
      const Path found = fs::canonical(context / candidate, absent);
      if (!absent && lies_in(found, context) && (is_regular_file(found, absent) || is_directory(found, absent)))
        return found;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Path> find_copied_file(const BuildGraph& graph, std::size_t step, const Path& path) {
  for (std::optional<std::size_t> at = step; at; at = graph.steps[*at].on.last_step) {
    if (*at != step && graph.steps[*at].kind != Step::Kind::copy) continue;
    for (const LocalFiles& files : graph.steps[*at].files) {
      if (std::optional<Path> found = find_among(files, path)) return found;
    }
  }
  return std::nullopt;
}

LocalFiles copied_into(const LocalFiles& files, const Path& folder) {
  LocalFiles part = files;
  for (std::string& source : part.patterns) source = from_root(source / folder.lexically_relative(files.destination));
  return part;
}

}  // namespace headroom
