#include <gmock/gmock.h>

#include "commands/operations.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;

TEST(JobList, HasOnlyTheRunsOfTheJobThatIsAskedFor) {
  const Headroom headroom;
  for (const char* job : {"build", "test", "build"})
    ASSERT_EQ(headroom.run({"run", "--job", job, "--", "true"}).exit_code, 0);
  const Config config;
  const JobContext context{config, headroom.state(), [](const auto& /*stop*/, const auto& /*action*/) {}};
  const auto names_for = [&](const Json& arguments) {
    const Reply reply = carry_out(context, {kListJobs, arguments}, {::geteuid(), ::getpid()}, {});
    std::vector<std::string> names;
    for (const Json& lease : Json::parse(reply.output, "the jobs").elements()) names.push_back(lease_from(lease).job);
    return names;
  };
  EXPECT_THAT(names_for(Json::object({{"job", "build"}})), ElementsAre("build", "build"));
  EXPECT_THAT(names_for({}), ElementsAre("build", "test", "build"));
}

}  // namespace
}  // namespace headroom::test
