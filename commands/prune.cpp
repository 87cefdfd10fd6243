#include "commands/prune.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/sources/toolchain/catalog.h"
#include "core/sources/toolchain/hosted_runner.h"

namespace headroom {

std::vector<std::string> read_kept(const Arguments& arguments) {
  std::string list = join(arguments.all("--keep"), ",");
  std::ranges::replace(list, '\n', ',');
  std::ranges::replace(list, ' ', ',');
  const std::vector<std::string_view> names = split(list, ',');
  return parse_each(Arguments{{{"--keep", {names.begin(), names.end()}}}}, "--keep", parse_toolchain_name);
}

bool read_preset(const Arguments& arguments) {
  const std::optional<std::string> preset = arguments.value("--preset");
  if (!preset) return false;
  if (to_lower(*preset) != "github-hosted")
    throw Error{ErrorKind::usage, fmt::format("\"{}\" is no preset", *preset), Hint{"use github-hosted"}};
  if (const std::optional<std::string> why = why_not_hosted()) {
    throw Error{ErrorKind::usage, fmt::format("this is not one of GitHub's hosted runners: {}", *why),
                Hint{"nothing was removed; on your own machine, name the folders that may go in the configuration"}};
  }
  return true;
}

Reply run_prune(const Arguments& arguments) {
  arguments.parsed("--free", parse_size);
  arguments.parsed("--free-inodes", parse_count);
  if (arguments.has("--keep") && !arguments.has("--preset"))
    throw Error{ErrorKind::usage, "--keep needs --preset", Hint{"add it; headroom pin keeps any other item"}};
  const std::vector<std::string> keep = read_kept(arguments);
  return perform(arguments, "prune",
                 Json::object({{"free", arguments.value("--free")},
                               {"free_inodes", arguments.value("--free-inodes")},
                               {"dry_run", arguments.has("--dry-run")},
                               {"toolchains", read_preset(arguments)},
                               {"keep", keep}}));
}

}  // namespace headroom
