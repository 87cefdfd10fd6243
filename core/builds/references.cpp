#include "core/builds/references.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/jobs/cache_scopes.h"
#include "core/planner/sizes/history.h"

namespace headroom {
namespace {

constexpr std::size_t kLongestHalf = 60;
/// From each repository.
constexpr std::size_t kMostSiblings = 4;
constexpr std::size_t kMostImports = 32;

/// Where the context lies, seen from the Dockerfile.
std::string place_of_context(const BuildSpec& spec) {
  // A Git address ends with #REF:FOLDER, and the ref may be a commit.
  if (const std::size_t ref = spec.context.find('#'); is_remote(spec.context) && ref != std::string::npos)
    return spec.context.substr(0, ref) +
           spec.context.substr(std::min(spec.context.find(':', ref), spec.context.size()));
  if (is_remote(spec.context)) return spec.context;
  std::error_code ignored;
  const Path place =
      std::filesystem::relative(spec.context, std::filesystem::absolute(spec.dockerfile_path()).parent_path(), ignored);
  return place == "." || spec.dockerfile_text ? "" : place.native();
}

/// BuildKit takes plain HTTP only from loopback by itself, and the certificate is unlikely to name a local address.
std::string entry(const CacheReferences& references, std::string_view options, const std::string& reference) {
  const bool is_plain_loopback = !references.grant.tls && references.host != references.grant.host_for_containers &&
                                 std::ranges::count(references.grant.hosts, references.host) > 0;
  return fmt::format("type=registry,{}{}ref={}", options, is_plain_loopback ? "" : "registry.insecure=true,",
                     reference);
}

void add_imports(const CacheReferences& references, const std::string& repository, std::vector<std::string> tags,
                 std::size_t most, std::vector<std::string>& imports) {
  tags.resize(std::min(tags.size(), most));
  for (const std::string& tag : tags)
    imports.push_back(entry(references, "", fmt::format("{}/{}:{}", references.host, repository, tag)));
}

}  // namespace

BuildTag BuildTag::of(const BuildSpec& spec, const std::string& job) {
  const BuildKey key = BuildKey::of(spec);
  const std::string file = is_remote(spec.context) ? Path{spec.dockerfile}.filename().native() : key.dockerfile;
  const std::string stem = name_part(trim(fmt::format("{} {}", file, place_of_context(spec))), kLongestHalf) + ".";
  const std::string variant = fmt::format("{} {} {} {}", spec.name, key.target, to_string(spec.platforms), job);
  return {stem, stem + name_part(trim(variant), kLongestHalf)};
}

std::vector<std::string> CacheReferences::imports(const BuildTag& build) const {
  std::vector<std::string> all;
  for (auto [repository, tags] : grant.filled) {
    if (std::ranges::count(tags, build.tag) > 0) tags = {build.tag};
    std::erase_if(tags, [&](const std::string& tag) { return !tag.starts_with(build.stem); });
    add_imports(*this, repository, tags, kMostSiblings, all);
  }
  return all;
}

std::vector<std::string> CacheReferences::all_imports() const {
  std::vector<std::string> all;
  for (const auto& [repository, tags] : grant.filled) add_imports(*this, repository, tags, kMostImports, all);
  return all;
}

std::string CacheReferences::export_to(const std::string& tag) const {
  return entry(*this, "mode=max,ignore-error=true,", image(tag));
}

std::string CacheReferences::image(const std::string& tag) const {
  return fmt::format("{}/{}:{}", host, grant.own, tag);
}

}  // namespace headroom
