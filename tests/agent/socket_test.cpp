#include "base/socket.h"

#include <gmock/gmock.h>

#include <csignal>
#include <deque>

#include "commands/agent_client.h"
#include "commands/operations.h"
#include "tests/support/docker_host.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(AgentSocket, CommandsGoThroughTheAgentAndWorkWithoutIt) {
  const Scratch scratch;
  const Headroom headroom{"", scratch / std::string(120, 'x')};
  RunningAgent agent{headroom};
  // The agent has the lock, so a command that did not reach it would wait.
  EXPECT_THAT(headroom.json({"pin", "a"})["pins"].strings(), testing::ElementsAre("a"));
  EXPECT_EQ(headroom.run({"unpin", "b"}).exit_code, 2);
  const ProcessResult second = headroom.run({"agent"});
  EXPECT_EQ(second.exit_code, 1);
  EXPECT_THAT(second.err, HasSubstr("already listens"));

  agent.process().signal(SIGKILL);
  agent.process().wait();
  EXPECT_THAT(headroom.json({"pin"})["pins"].strings(), testing::ElementsAre("a"));
  EXPECT_EQ(RunningAgent{headroom}.stop().exit_code, 0);
}

TEST(AgentSocket, RubbishAndSilenceCostOnlyTheirSender) {
  const Headroom headroom;
  RunningAgent agent{headroom};
  const Path socket = agent_socket(headroom.state());
  const std::optional<Fd> silent = connect_unix(socket);
  const Fd rude = connect_unix(socket).value();
  set_timeout(rude, 1min);
  write_all(rude, "socket", "GET / HTTP/1.0\r\n\r\n");
  ::shutdown(rude.get(), SHUT_WR);
  EXPECT_THAT(read_all(rude, "socket"), HasSubstr("not valid JSON"));
  EXPECT_THAT([&] { ask_agent(socket, {"levitate"}); }, testing::ThrowsMessage<Error>(HasSubstr("does not know")));
  EXPECT_EQ(headroom.run({"status"}).exit_code, 0);
  EXPECT_EQ(agent.stop().exit_code, 0);
}

TEST(AgentSocket, TooLargeARequestAndTooManyAreToldSo) {
  const Headroom headroom;
  const RunningAgent agent{headroom};
  const Path socket = agent_socket(headroom.state());
  EXPECT_THAT([&] { ask_agent(socket, {std::string(mib(8).count, 'x')}); },
              testing::ThrowsMessage<Error>(HasSubstr("larger than the limit")));

  std::vector<std::optional<Fd>> silent(100);
  for (std::optional<Fd>& connection : silent) connection = connect_unix(socket);
  EXPECT_THAT([&] { ask_agent(socket, {"pins"}); }, testing::ThrowsMessage<Error>(HasSubstr("requests of this user")));
  silent.clear();
  EXPECT_TRUE(eventually([&] { return headroom.run({"pin"}).exit_code == 0; }));
}

TEST(AgentSocket, CallerWhoNeverReadsDelaysNobodyAndIsDropped) {
  const Headroom headroom;
  const RunningAgent agent{headroom};
  const Fd deaf = connect_unix(agent_socket(headroom.state())).value();
  // The answer repeats the operation's name, and so outgrows the socket's buffer.
  write_all(deaf, "socket", encode(Request{std::string(mib(2).count, 'x')}));
  ::shutdown(deaf.get(), SHUT_WR);
  EXPECT_EQ(headroom.run({"status"}).exit_code, 0);
  EXPECT_TRUE(agent.logs("a caller was dropped"));
}

TEST(AgentSocket, OfAgentsThatStartAtOnceOneStays) {
  const Headroom headroom;
  std::deque<Process> agents;
  for (int i = 0; i < 4; ++i) agents.emplace_back(headroom.invocation({"agent"}));
  ASSERT_TRUE(eventually([&] { return std::ranges::count_if(agents, &Process::running) == 1; }));
  for (Process& agent : agents) {
    if (agent.running()) continue;
    EXPECT_THAT(agent.wait().err, HasSubstr("already listens"));
  }
  EXPECT_TRUE(ask_agent(agent_socket(headroom.state()), {"pins"}));
}

TEST(AgentSocket, AFrozenAgentIsToldFromABusyOne) {
  const Headroom headroom;
  RunningAgent agent{headroom};
  agent.process().signal(SIGSTOP);
  EXPECT_THAT([&] { ask_agent(agent_socket(headroom.state()), {"pins"}, 200ms); },
              testing::ThrowsMessage<Error>(HasSubstr("stopped answering")));
  agent.process().signal(SIGCONT);
}

TEST(AgentSocket, OnlyWhatChangesNothingIsAQuery) {
  EXPECT_TRUE(is_query({"status"}));
  EXPECT_TRUE(is_query({"prune", Json::object({{"dry_run", true}})}));
  for (const char* operation : {"prune", "dedupe", "pin", "unpin"}) EXPECT_FALSE(is_query({operation})) << operation;
}

}  // namespace
}  // namespace headroom::test
