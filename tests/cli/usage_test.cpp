#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void expect_one_message(const ProcessResult& result, int exit_code, const std::string& text) {
  EXPECT_EQ(result.exit_code, exit_code);
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, HasSubstr(text));
  EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
}

TEST(Usage, BadInputGetsOneMessageAndItsExitCode) {
  Headroom headroom;
  expect_one_message(headroom.run({}), 2, "no command");
  expect_one_message(headroom.run({"prune", "--fre", "1G"}), 2, "see headroom prune --help");
  expect_one_message(headroom.run({"prune", "--free", "lots"}), 2, "--free: \"lots\" is not a size");
  expect_one_message(headroom.run({"status", "--config", "absent.toml"}), 2, "absent.toml does not exist");
  expect_one_message(headroom.run({"unpin", "x"}), 2, "there is no pin \"x\"");
  expect_one_message(headroom.run({"why", "::error::\n"}), 1, "no item is called \"::error::\\x0a\"");
  headroom.configure("balast = 0");
  expect_one_message(headroom.run({"agent"}), 2, "config.toml:2: balast: unknown key; did you mean ballast?");
}

TEST(Usage, ADeadSocketIsMissingFromStatusAndFailsAPrune) {
  const Scratch scratch;
  const std::string socket = scratch / "docker.sock";
  const Headroom headroom{"[[source]]\nkind = 'docker'\nhost = 'unix://" + socket + "'"};
  const Json status = headroom.json({"status"});
  EXPECT_THAT(status["warnings"].strings(), ElementsAre(HasSubstr(socket)));
  EXPECT_FALSE(status["filesystems"].elements().empty());
  expect_one_message(headroom.run({"prune"}), 1, "start the engine");
}

TEST(Usage, GlobalOptionsStandBeforeOrAfterTheCommand) {
  const Headroom headroom;
  EXPECT_THAT(Json::parse(headroom.run({"pin", "a*", "b", "--json"}).out, "pin")["pins"].strings(),
              ElementsAre("a*", "b"));
  EXPECT_THAT(headroom.json({"unpin", "b"})["pins"].strings(), ElementsAre("a*"));
  EXPECT_EQ(headroom.json({"status"})["schema"].integer(), 1);
  EXPECT_THAT(headroom.run({"status"}).err, HasSubstr("no engine was found"));
  EXPECT_EQ(headroom.run({"status", "--quiet"}).err, "");
}

}  // namespace
}  // namespace headroom::test
