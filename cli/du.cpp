#include "cli/commands.h"

namespace headroom {

Command du_command() {
  return {"du",
          "List items by exclusive and shared bytes, with their last use",
          "headroom du --all",
          {{"--all", "List every item, not only the largest"},
           {"--other", "Instead list the largest folders that no source owns, and deleted files that are still open"}},
          [](const Arguments& arguments) {
            if (arguments.has("--other")) return perform(arguments, "du-other", Json::object({}));
            return perform(arguments, "du", Json::object({{"all", arguments.has("--all")}}));
          }};
}

}  // namespace headroom
