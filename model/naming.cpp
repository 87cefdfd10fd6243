#include "model/naming.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "oci/reference.h"

namespace headroom {
namespace {

constexpr std::size_t kShortestIdPrefix = 12;

/// An image's name with and without its tag, and with and without the parts that Docker implies.
std::vector<std::string> spellings_of(const std::string& name) {
  const std::optional<Reference> reference = Reference::try_parse(name);
  if (!reference) return {};
  const Reference repository = reference->at("");
  std::vector<std::string> bases{repository.familiar(), repository.name()};
  if (repository.registry == "docker.io") {
    bases.insert(bases.end(),
                 {repository.repository, "docker.io/" + repository.familiar(), "index." + repository.name()});
  }
  const std::string version = reference->string().substr(repository.name().size());
  std::vector<std::string> spellings = bases;
  for (const std::string& base : bases) spellings.push_back(base + version);
  return spellings;
}

/// An image's id is its digest, to which containerd's adds the namespace.
std::string bare_id(const Item& item) {
  return item.kind == ItemKind::image ? item.id.substr(item.id.rfind('/') + 1) : item.id;
}

std::string_view digits_of(std::string_view id) { return id.substr(id.starts_with("sha256:") ? 7 : 0); }

}  // namespace

std::vector<std::string> words_for(const Item& item) {
  std::vector<std::string> words{item.id};
  if (item.kind != ItemKind::image) {
    words.insert(words.end(), item.names.begin(), item.names.end());
    return words;
  }
  const std::optional<Digest> digest = Digest::parse(bare_id(item));
  if (digest) {
    // `docker images -q` prints the short id, which reads like a name without a tag.
    const std::string short_id{digest->hex().substr(0, kShortestIdPrefix)};
    words.insert(words.end(), {digest->string(), "sha256:" + short_id, familiar_name(short_id)});
  }
  for (const std::vector<std::string>* references : {&item.names, &item.aliases}) {
    for (const std::string& name : *references) {
      words.push_back(familiar_name(name));
      // On containerd the id is the manifest's digest, by which a pull by tag leaves no name.
      const std::optional<Reference> reference = Reference::try_parse(name);
      if (reference && digest) words.push_back(reference->at(*digest).familiar());
    }
  }
  return words;
}

bool names_item(const std::string& pattern, const Item& item) {
  const std::string_view prefix = digits_of(pattern);
  if (pattern == item.id || (prefix.size() >= kShortestIdPrefix && digits_of(bare_id(item)).starts_with(prefix)))
    return true;
  if (pattern.find('@') != std::string::npos && std::ranges::count(words_for(item), familiar_name(pattern)) > 0)
    return true;
  const auto matches = [&](const std::string& name) { return pattern == name || matches_pattern(pattern, name); };
  const auto matches_reference = [&](const std::string& name) {
    return matches(name) || std::ranges::any_of(spellings_of(name), matches);
  };
  if (std::ranges::any_of(item.aliases, matches_reference)) return true;
  return item.kind == ItemKind::image ? std::ranges::any_of(item.names, matches_reference)
                                      : std::ranges::any_of(item.names, matches);
}

std::string source_label_in(const Json& configuration) try {
  return configuration["config"]["Labels"][kSourceLabel].string();
} catch (const Error&) {
  return {};  // An engine has accepted it, so it must not cost the listing.
}

std::string project_at(std::string_view url) {
  constexpr std::size_t kLongestName = 200;
  const std::size_t scheme = url.find("://");
  std::string_view path = trim(scheme == std::string_view::npos ? url : url.substr(scheme + 3));
  const std::size_t host_end = path.find_first_of(scheme == std::string_view::npos ? ":/" : "/");
  if (host_end == std::string_view::npos) return {};
  path.remove_prefix(host_end + 1);
  for (const std::string_view rest : {"#", "?", "/tree/", "/blob/", "/-/"}) path = path.substr(0, path.find(rest));
  for (const std::string_view end : {"/", ".git"}) {
    if (path.ends_with(end)) path.remove_suffix(end.size());
  }
  return std::string{path.substr(0, kLongestName)};
}

std::optional<TimePoint> reported_use(const Item& item, const std::map<std::string, TimePoint>& reported) {
  std::optional<TimePoint> latest;
  const auto consider = [&](const std::string& key) {
    const auto found = reported.find(key);
    if (found != reported.end() && (!latest || found->second > *latest)) latest = found->second;
  };
  if (!reported.empty()) std::ranges::for_each(words_for(item), consider);
  return latest;
}

}  // namespace headroom
