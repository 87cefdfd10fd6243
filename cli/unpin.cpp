#include "cli/commands.h"

namespace headroom {

Command unpin_command() {
  return {"unpin",
          "Take pins away",
          "headroom unpin 'registry.example.com/base/*'",
          {{.name = "PATTERN", .help = "A pattern as it was pinned", .takes = Option::Takes::many, .required = true}},
          [](const Arguments& arguments) {
            return perform(arguments, "unpin", Json::object({{"patterns", arguments.all("PATTERN")}}));
          }};
}

}  // namespace headroom
