#include <malloc.h>

#include <csignal>
#include <cstdio>

#include "base/log.h"
#include "cli/commands.h"
#include "render/terminal.h"

int main(int argc, char** argv) {
  using namespace headroom;
  std::signal(SIGPIPE, SIG_IGN);  // A reader that goes away must not end a prune halfway.
  // Otherwise malloc puts small blocks aside and merges them later, when they have left the processor's caches. That is
  // a sixth of a large scan.
  ::mallopt(M_MXFAST, 0);
  try {
    const Reply reply = dispatch(program(), {argv, static_cast<std::size_t>(argc)});
    for (const std::string& warning : reply.warnings) log::write(log::Level::warning, warning);
    const std::string output = wants_colour() ? reply.output : without_colour(reply.output);
    std::fwrite(output.data(), 1, output.size(), stdout);
    if ((std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && errno != EPIPE) {
      throw errno_error("write", "the output");
    }
    return static_cast<int>(reply.exit_code);
  } catch (const std::exception& thrown) {
    const Error error = Error::of(thrown);
    log::write(log::Level::error, error.describe());
    return static_cast<int>(error.exit_code());
  }
}
