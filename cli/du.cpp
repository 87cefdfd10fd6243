#include "cli/commands.h"

namespace headroom {

Command du_command() {
  return {"du",
          "List items by exclusive and shared bytes, with their last use",
          "headroom du --all",
          {{"--all", "List every item, not only the largest"}},
          [](const Arguments& arguments) {
            return perform(arguments, "du", Json::object({{"all", arguments.has("--all")}}));
          }};
}

}  // namespace headroom
