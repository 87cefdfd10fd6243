#include "cli/commands.h"

namespace headroom {

Command pin_command() {
  return {"pin",
          "Keep items by name or pattern; without one, list the pins",
          "headroom pin 'registry.example.com/base/*'",
          {{"PATTERN", "A name, with * and ? as wildcards, or an id", Option::Takes::many}},
          [](const Arguments& arguments) {
            if (!arguments.has("PATTERN")) return perform(arguments, "pins", {});
            return perform(arguments, "pin", Json::object({{"patterns", arguments.all("PATTERN")}}));
          }};
}

}  // namespace headroom
