#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace headroom {

/// A Python package's name as indexes have it: "ruamel-yaml" of "Ruamel.YAML".
std::string package_name(std::string_view written);

/// `name[extra]>=1.2; python_version < "3.12"`, or `name @ URL`.
struct Requirement {
  std::string name;
  std::set<std::string> extras;
  std::string specifiers;
  std::string url;
  std::string marker;

  /// Nothing for any other text, such as a path.
  static std::optional<Requirement> parse(std::string_view text);
};

/// What the name of a wheel or a source archive says.
struct PackageFileName {
  std::string name;
  std::string version;

  static std::optional<PackageFileName> parse(std::string_view file);
};

/// The last part of a URL's path, with `+` for its escape.
std::string file_name_in(std::string_view url);

}  // namespace headroom
