#include "cli/commands.h"
#include "cli/planning.h"

namespace headroom {

Command doctor_command() {
  return {"doctor",
          "Check this host's set-up, and say how to mend it",
          "headroom doctor",
          {{"--repair", "Replace a damaged ledger with what can be read of it"},
           {"--builder", "The buildx builder to advise on (default: the current one)", Option::Takes::one, "NAME"}},
          [](const Arguments& arguments) {
            // buildx keeps its builders in the caller's home, which the agent does not read.
            const std::string builder = chosen_builder(arguments);
            return perform(arguments, arguments.has("--repair") ? "doctor-repair" : "doctor",
                           Json::object({{"builder", builder}, {"isolated", is_isolated(builder)}}));
          }};
}

}  // namespace headroom
