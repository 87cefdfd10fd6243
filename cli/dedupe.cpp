#include "cli/commands.h"

namespace headroom {

Command dedupe_command() {
  return {"dedupe",
          "Share identical files and blobs in place, across all sources on a filesystem",
          "headroom dedupe --dry-run",
          {{"--dry-run", "Only say what would be freed"}},
          [](const Arguments& arguments) {
            return perform(arguments, "dedupe", Json::object({{"dry_run", arguments.has("--dry-run")}}));
          }};
}

}  // namespace headroom
