#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/lab.h"

int main(int argc, char** argv) {
  headroom::test::enter_lab(argv);
  testing::InitGoogleTest(&argc, argv);
  if (!headroom::test::has_buildkitd()) {
    fmt::print("buildkitd is not on PATH, so the tests named *WithBuildkitd* are left out.\n");
    const std::string filter = GTEST_FLAG_GET(filter);
    GTEST_FLAG_SET(filter, filter + (filter.find('-') == std::string::npos ? "-" : ":") + "*WithBuildkitd*");
  }
  return RUN_ALL_TESTS();
}
