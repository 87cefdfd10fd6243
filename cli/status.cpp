#include "cli/commands.h"

namespace headroom {

Command status_command() {
  return {"status",
          "Show each filesystem with who fills it, and the host's resources",
          "headroom status",
          {},
          [](const Arguments& arguments) {
            std::error_code gone;
            const Path folder = std::filesystem::current_path(gone);
            return perform(arguments, "status", Json::object({{"folder", gone ? "/" : folder.native()}}));
          }};
}

}  // namespace headroom
