#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/lab.h"

namespace {

void leave_out(std::string_view program, std::string_view pattern) {
  fmt::print("{} is not on PATH, so the tests named {} are left out.\n", program, pattern);
  const std::string filter = GTEST_FLAG_GET(filter);
  GTEST_FLAG_SET(filter, fmt::format("{}{}{}", filter, filter.find('-') == std::string::npos ? '-' : ':', pattern));
}

}  // namespace

int main(int argc, char** argv) {
  headroom::test::enter_lab(argv);
  testing::InitGoogleTest(&argc, argv);
  if (!headroom::test::has_buildkitd()) leave_out("buildkitd", "*WithBuildkitd*");
  if (headroom::run_process({.arguments = {"sh", "-c", "command -v crane"}}).exit_code != 0) {
    leave_out("crane", "*WithCrane*");
  }
  return RUN_ALL_TESTS();
}
