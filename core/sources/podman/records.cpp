#include "core/sources/podman/records.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "oci/digest.h"

namespace headroom {

std::vector<Json> records_in(const Folder& place, const std::string& kind) {
  std::vector<Json> all;
  for (const char* prefix : {"", "volatile-"}) {
    const std::string path = fmt::format("overlay-{0}/{1}{0}.json", kind, prefix);
    const std::string text = place.read(path).value_or("");
    if (text.empty()) continue;
    std::ranges::copy(Json::parse(text, (place.path() / path).native()).elements(), std::back_inserter(all));
  }
  return all;
}

std::vector<Json> PodmanFolders::records(const std::string& kind) const {
  std::vector<Json> all = records_in(root, kind);
  if (run_root) std::ranges::copy(records_in(*run_root, kind), std::back_inserter(all));
  return all;
}

bool PodmanFolders::has_unlisted_container() const {
  std::set<std::string> ids;
  for (const std::string& name : root.names("overlay-containers")) {
    if (Digest::parse("sha256:" + name)) ids.insert(name);
  }
  for (const Json& container : records("containers")) ids.erase(container["id"].string());
  return !ids.empty();
}

std::optional<std::string> PodmanFolders::split_store() const {
  if (!root.stat("overlay-containers")) {
    return "this is only the imagestore of another store, whose containers cannot be seen from here; name the "
           "graphRoot that `podman info` shows";
  }
  // A layer's tar headers stay in the root when its files go to an imagestore.
  constexpr std::string_view kHeaders = ".tar-split.gz";
  const std::optional<Folder> overlay = Folder::open(root.path() / "overlay");
  const auto is_elsewhere = [&](const std::string& name) {
    return name.ends_with(kHeaders) && !overlay->stat(name.substr(0, name.size() - kHeaders.size())) &&
           root.stat("overlay-layers/" + name);  // Not removed meanwhile.
  };
  const std::vector<std::string> names = overlay ? root.names("overlay-layers") : std::vector<std::string>{};
  const auto stray = std::ranges::find_if(names, is_elsewhere);
  if (stray == names.end()) return std::nullopt;
  return fmt::format(
      "some of its images are in an imagestore, which headroom cannot read; put graphroot on that disk "
      "instead, or, if no imagestore is in use, delete the leftover overlay-layers/{}",
      *stray);
}

}  // namespace headroom
