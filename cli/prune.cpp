#include "cli/commands.h"

namespace headroom {

Command prune_command() {
  return {"prune",
          "Remove just enough to have room on each filesystem that holds a source",
          "headroom prune --free 40GB --dry-run",
          {{"--free", "The bytes to have available (default: the high watermarks)", Option::Takes::one, "SIZE"},
           {"--free-inodes", "The inodes to have available", Option::Takes::one, "N"},
           {"--dry-run", "Only say what would be removed"}},
          [](const Arguments& arguments) {
            arguments.parsed("--free", parse_size);
            arguments.parsed("--free-inodes", parse_count);
            return perform(arguments, "prune",
                           Json::object({{"free", arguments.value("--free")},
                                         {"free_inodes", arguments.value("--free-inodes")},
                                         {"dry_run", arguments.has("--dry-run")}}));
          }};
}

}  // namespace headroom
