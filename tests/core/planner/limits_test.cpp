#include <gmock/gmock.h>

#include "tests/support/fake_registry.h"
#include "tests/support/memory_cap.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

ProcessResult run_capped(const std::vector<std::string>& arguments) {
  const Headroom headroom;
  return run_process(with_memory_cap(headroom.invocation(arguments), mib(256)));
}

TEST(PlanLimits, ExpansionIsCountedOverTheWholeDockerfile) {
  const Scratch context;
  const std::string large = "ARG A=a\n" + repeated("ARG A=$A$A\n", 19) + "FROM scratch AS a\nARG A\n";
  for (const std::string& rest : {"ENV " + repeated("B=$A ", 9000), "ARG " + repeated("A ", 9000),
                                  repeated("RUN a\n", 9000), repeated("FROM a AS a\n", 100)}) {
    put(context / "Dockerfile", large + rest);
    const ProcessResult result = run_capped({"plan", context.path()});
    EXPECT_EQ(result.exit_code, 2) << rest.substr(0, 20);
    EXPECT_THAT(result.err, HasSubstr("limit of 32.0 MiB"));
  }
}

TEST(PlanLimits, IndexesThatMultiplyAreNotFollowedToTheEnd) {
  FakeRegistry registry;
  Image image = make_image({});
  for (int depth = 0; depth < 4; ++depth) {
    registry.add("app:1", image);
    image = make_index(std::vector<Image>(200, {image.descriptor}));
  }
  const std::string reference = registry.add("app:1", image);
  const Scratch context;
  put(context / "Dockerfile", "FROM " + reference);
  EXPECT_EQ(run_capped({"plan", context.path()}).exit_code, 0);
  EXPECT_THAT(run_capped({"merge", "--platform", "local", "--tag", registry.host() + "/app:2", reference}).err,
              HasSubstr("limit of 1000 manifests"));
}

}  // namespace
}  // namespace headroom::test
