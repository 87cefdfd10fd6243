#include "core/planner/python/requirement.h"

#include <re2/re2.h>

#include "base/text.h"

namespace headroom {

std::string package_name(std::string_view written) {
  static const RE2 separators{"[-_.]+"};
  std::string name = to_lower(trim(written));
  RE2::GlobalReplace(&name, separators, "-");
  return name;
}

std::optional<Requirement> Requirement::parse(std::string_view text) {
  static const RE2 form{R"(\s*([A-Za-z0-9][\w.-]*)\s*(?:\[([\w\s,.-]*)\])?\s*)"
                        R"((?:@\s*([^\s;]+)|\(?\s*([<>=!~][\w\s<>=!~,.*+-]*)\)?)?\s*(?:;(.*))?)"};
  Requirement requirement;
  std::string extras;
  if (!RE2::FullMatch({text.data(), text.size()}, form, &requirement.name, &extras, &requirement.url,
                      &requirement.specifiers, &requirement.marker) ||
      PackageFileName::parse(requirement.name))
    return std::nullopt;
  requirement.name = package_name(requirement.name);
  for (const std::string_view extra : split(extras, ',')) requirement.extras.insert(package_name(extra));
  return requirement;
}

std::optional<PackageFileName> PackageFileName::parse(std::string_view file) {
  static const RE2 wheel{R"(([\w.]+)-([^-/]+)(?:-[^-/]+){3,4}\.whl)"};
  static const RE2 source{R"(([\w.-]+)-(\d[^-/]*?)\.(?:tar\.gz|tar\.bz2|zip))"};
  PackageFileName parts;
  if (!RE2::FullMatch({file.data(), file.size()}, file.ends_with(".whl") ? wheel : source, &parts.name, &parts.version))
    return std::nullopt;
  parts.name = package_name(parts.name);
  return parts;
}

std::string file_name_in(std::string_view url) {
  static const RE2 plus{"(?i)%2b"};
  url = url.substr(0, url.find_first_of("?#"));
  std::string name{url.substr(url.rfind('/') + 1)};
  RE2::GlobalReplace(&name, plus, "+");
  return name;
}

}  // namespace headroom
