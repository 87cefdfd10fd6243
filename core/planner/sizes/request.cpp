#include "core/planner/sizes/request.h"

#include <fmt/core.h>

#include "base/text.h"

namespace headroom {
namespace {

/// Text that had to change gets a hash, so that it stays distinct.
std::string slug(const std::string& text, std::string_view plain_form) {
  constexpr std::size_t kLongest = 32;
  std::string safe = to_lower(plain_form.substr(0, kLongest));
  for (char& c : safe) {
    if ((c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_') c = '-';
  }
  return safe == plain_form ? safe : fmt::format("{}_{:.6}", safe, Digest::of(text).hex());
}

}  // namespace

std::string job_id(const BuildSpec& spec, const std::vector<Platform>& platforms) {
  const std::string name =
      spec.name == "default" && !spec.tags.empty() ? Path{spec.tags.front().repository}.filename().native() : spec.name;
  std::vector<std::string> parts;
  for (const Platform& platform : platforms) {
    parts.push_back((platform.os == "linux" ? "" : platform.os) + platform.architecture + platform.variant);
  }
  std::string id = slug(name, name);
  if (id.starts_with('-')) id.front() = '_';
  return parts.empty() ? id : id + "--" + slug(to_string(platforms), join(parts, "-"));
}

Attributes cache_of_job(Attributes shared, const std::string& job) {
  const auto extend = [&](const std::string& key, std::string_view separator) {
    const std::string value = shared.get(key);
    shared.set(key, value.empty() ? job : fmt::format("{}{}{}", value, separator, job));
  };
  const std::string type = shared.type();
  if (type == "gha") extend("scope", "-");
  if (type == "s3" || type == "azblob") extend("name", "-");
  if (type == "local") extend(shared.get("dest").empty() ? "src" : "dest", "/");
  if (const std::optional<Reference> reference = Reference::try_parse(shared.get("ref"));
      type == "registry" && reference && !reference->digest) {
    shared.set("ref", reference->at(fmt::format("{:.40}-{}", reference->version(), job)).string());
  }
  return shared;
}

}  // namespace headroom
