#pragma once

#include <cstdio>
#include <map>

#include "tests/support/build_host.h"

namespace headroom::test {

/// By the word that names them on a benchmark's command line.
inline std::map<std::string, Builder> builders_by_word() {
  return {{"classic", Builder::classic}, {"containerd", Builder::containerd}, {"container", Builder::container}};
}

/// Calls `run` in the lab with the program's arguments, and returns the exit code. Each line is printed as it comes.
int run_in_lab(int argc, char** argv, const auto& run) try {
  enter_lab(argv);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  run(std::vector<std::string>{argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace headroom::test
