#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/lab.h"

int main(int argc, char** argv) {
  headroom::test::enter_lab(argv);
  testing::InitGoogleTest(&argc, argv);
  // A test's name says which of the lab's optional parts it needs.
  for (const auto& [part, patterns] : {std::pair{"sid", "*current_c*:*CurrentDocker*"},
                                       {"buildkit", "*WithBuildkitd*"},
                                       {"tools", "*WithCrane*:*WithActionlint*"},
                                       {"compose", "*WithCompose*"},
                                       {"podman5", "*CurrentPodman*"},
                                       {"act", "*ThroughAct*:*WithNode*"},
                                       {"cluster", "*OnKubernetes*"}}) {
    if (headroom::test::lab_has(part)) continue;
    fmt::print("The lab lacks its part {}, so the tests named {} are left out.\n", part, patterns);
    const std::string filter = GTEST_FLAG_GET(filter);
    GTEST_FLAG_SET(filter, fmt::format("{}{}{}", filter, filter.find('-') == std::string::npos ? '-' : ':', patterns));
  }
  return RUN_ALL_TESTS();
}
