#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class Reload : public testing::Test {
 protected:
  std::string serving(const std::string& rest) const {
    return fmt::format("ballast = 0\n[http]\nlisten = '{}'\n{}\n", address_, rest);
  }

  void reload(const std::string& config, const std::string& outcome, int times = 1) {
    headroom_.configure(config);
    agent_.process().signal(SIGHUP);
    ASSERT_TRUE(agent_.logs(outcome, times)) << agent_.log();
  }

  bool has_label(const std::string& label) const {
    return eventually([&] { return fetch(address_, "/metrics").body.find("label=\"" + label) != std::string::npos; });
  }

  const std::string address_ = free_address();
  const std::string open_ = serving("anonymous_push = true");
  Headroom headroom_{open_ + "[agent]\nlabels = ['first']"};
  RunningAgent agent_{headroom_};
};

TEST_F(Reload, ABadFileKeepsTheOldConfiguration) {
  reload(open_ + "[agent]\nlables = ['second']", "the old configuration stays");
  EXPECT_THAT(agent_.log(), HasSubstr("did you mean labels?"));
  const ServedCache other;
  reload(fmt::format("[http]\nlisten = '{}'", other.host()), "the old configuration stays", 2);
  headroom_.configure("");
  EXPECT_EQ(headroom_.run({"status"}).exit_code, 0);
  EXPECT_TRUE(has_label("first"));
}

TEST_F(Reload, APushUnderWayGoesOn) {
  RawConnection push{address_};
  push.write(fmt::format("POST /v2/app/blobs/uploads/?digest={} HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\nab",
                         Digest::of("abcd").string()));
  reload(open_ + "[agent]\nlabels = ['second']", "reloaded");
  EXPECT_TRUE(has_label("second"));
  push.write("cd");
  EXPECT_THAT(push.read("\r\n"), HasSubstr(" 201 "));
}

TEST_F(Reload, ANewPasswordTakesEffectAndAnEmptyOneDoesNot) {
  const Scratch secrets;
  const std::string closed = serving("anonymous_pull = false" + user_table(secrets.path(), "ci"));
  reload(closed, "reloaded");
  EXPECT_EQ(fetch(address_, "/v2/", login_as("ci")).status, 200);
  put(secrets / "ci.password", "");
  reload(closed, "the old configuration stays");
  EXPECT_EQ(fetch(address_, "/v2/", login_as("ci")).status, 200);
  put(secrets / "ci.password", "another");
  reload(closed, "reloaded", 2);
  EXPECT_EQ(fetch(address_, "/v2/", login_as("ci")).status, 401);
}

TEST_F(Reload, LeasesStayAndAWaitingJobGoesOnWaiting) {
  const Scratch marks;
  const Json disk = headroom_.json({"status"})["filesystems"].elements().at(0);
  const std::string most = std::to_string(disk["available"].bytes().scaled(0.6).count);
  const auto job = [&](const std::string& script) {
    return headroom_.invocation({"run", "--need", most, "--", "sh", "-c", script, marks / "go"});
  };
  const auto jobs = [&] { return headroom_.json({"status"})["jobs"].elements().size(); };
  Process first{job("until [ -e \"$0\" ]; do sleep 0.05; done")};
  ASSERT_TRUE(eventually([&] { return jobs() == 1; }));
  Process second{job("test -e \"$0\"")};
  ASSERT_TRUE(eventually([&] { return jobs() == 2; }));
  reload(open_, "reloaded");
  ASSERT_TRUE(eventually([&] { return jobs() == 2; }));
  put(marks / "go", "");
  EXPECT_EQ(first.wait().exit_code, 0);
  const ProcessResult waited = second.wait();
  EXPECT_EQ(waited.exit_code, 0) << waited.err;
}

}  // namespace
}  // namespace headroom::test
