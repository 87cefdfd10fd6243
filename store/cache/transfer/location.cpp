#include "store/cache/transfer/location.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "oci/reference.h"

namespace headroom {

CacheName CacheName::parse(std::string_view text) {
  const std::size_t end = std::min(text.find_first_of(":@"), text.size());
  CacheName name{std::string{text.substr(0, end)}, end == text.size() ? "latest" : std::string{text.substr(end + 1)}};
  const bool by_digest = text.substr(end).starts_with('@');
  if (is_repository_name(name.repository) &&
      (by_digest ? Digest::parse(name.version).has_value() : is_tag(name.version))) {
    return name;
  }
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is no name for an image in the cache", text),
              Hint{"write it like team/app:main, in lower case and without a host and port"}};
}

std::string CacheName::string() const { return repository + (is_tag(version) ? ':' : '@') + version; }

Location Location::parse(std::string_view text) {
  static const std::map<std::string_view, Kind> kinds{
      {"oci", Kind::layout}, {"oci-archive", Kind::oci_archive}, {"docker-archive", Kind::docker_archive}};
  const std::size_t colon = text.find(':');
  const auto kind = kinds.find(text.substr(0, colon));
  const std::string_view rest = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  if (kind == kinds.end() || rest.empty() || rest.starts_with(':')) {
    throw Error{ErrorKind::usage, fmt::format("\"{}\" does not say where an image is", text),
                Hint{"write oci:DIR[:TAG], oci-archive:FILE[:TAG] or docker-archive:FILE[:NAME:TAG]"}};
  }
  const std::size_t first = std::min(rest.find(':'), rest.size());
  std::size_t end = rest.size();
  for (std::error_code ignored; end > first && !std::filesystem::exists(rest.substr(0, end), ignored);) {
    end = rest.rfind(':', end - 1);
  }
  return {kind->second, rest.substr(0, end), std::string{rest.substr(std::min(end + 1, rest.size()))}};
}

}  // namespace headroom
