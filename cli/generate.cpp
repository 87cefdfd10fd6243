#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/reference.h"

namespace headroom {

Command generate_command() {
  return {
      "generate",
      "Print the manual page, or a shell's completion",
      "source <(headroom generate bash)",
      {{.name = "WHAT", .help = "man, bash or zsh", .takes = Option::Takes::one, .required = true}},
      [](const Arguments& arguments) -> Reply {
        const std::string what = to_lower(*arguments.value("WHAT"));
        if (what == "man") return {manual_page(program())};
        if (what == "bash") return {bash_completion(program())};
        if (what == "zsh") return {zsh_completion(program())};
        throw Error{ErrorKind::usage, fmt::format("\"{}\" cannot be generated", what), Hint{"use man, bash or zsh"}};
      }};
}

}  // namespace headroom
