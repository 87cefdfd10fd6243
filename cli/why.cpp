#include "cli/commands.h"

namespace headroom {

Command why_command() {
  return {"why",
          "Say why an item is kept, when it would go, or why it went",
          "headroom why debian:12",
          {{.name = "ITEM", .help = "A name, a pattern or an id", .takes = Option::Takes::one, .required = true}},
          [](const Arguments& arguments) {
            return perform(arguments, "why", Json::object({{"item", arguments.value("ITEM")}}));
          }};
}

}  // namespace headroom
