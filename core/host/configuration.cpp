#include "core/host/configuration.h"

#include <fmt/core.h>

#include "base/toml.h"
#include "core/host/sources.h"

namespace headroom {

Config parse_config(std::string_view text, std::string_view file_name) {
  return read_config(TomlTable::parse(text, file_name), source_kinds());
}

Config load_config(const std::optional<Path>& file) {
  const Path path = file.value_or("/etc/headroom/config.toml");
  std::optional<std::string> text;
  try {
    text = read_file(path, mib(1));
  } catch (const Error& error) {
    throw Error{ErrorKind::usage, error.what(), Hint{"name a readable TOML file with --config"}};
  }
  if (text) return parse_config(*text, path.native());
  if (!file) return {};
  throw Error{ErrorKind::usage, fmt::format("the configuration {} does not exist", path.native()),
              Hint{"check the path, or leave out --config to use the defaults"}};
}

}  // namespace headroom
