#include <fmt/core.h>

#include "base/text.h"
#include "commands/commands.h"
#include "core/eviction/brake/thaw_guard.h"
#include "os/freezer.h"
#include "render/table.h"

namespace headroom {

Reply run_thaw(const Arguments& arguments) {
  if (const std::optional<std::string> prefix = arguments.value("--guard")) {
    run_thaw_guard(*prefix);
    return {};
  }
  const Freezer freezer;
  if (freezer.problem()) throw Error{ErrorKind::denied, "nothing can be thawed: " + *freezer.problem()};
  const int count = freezer.release_abandoned();
  return {arguments.has("--json") ? json_output({{"thawed", count}})
                                  : fmt::format("Thawed {}.\n", counted(count, "cgroup"))};
}

}  // namespace headroom
