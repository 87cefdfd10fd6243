#include "core/jobs/new_clients.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <list>

#include "base/process.h"
#include "tests/support/lab.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

TEST(NewClients, SeesEachNewClientOnceAlsoWhenIdsWrapAround) {
  const Scratch proc;
  const auto start = [&](int id, const char* name) {
    put(proc / std::to_string(id) / "comm", fmt::format("{}\n", name));
    put(proc / "loadavg", fmt::format("0.10 0.20 0.30 1/200 {}\n", id));
  };
  start(32760, "docker");
  NewClients started{proc.path()};
  start(32761, "dockerd");
  EXPECT_FALSE(started.any());

  start(32763, "docker");
  start(32767, "sh");
  EXPECT_TRUE(started.any());
  EXPECT_FALSE(started.any());

  start(301, "podman");
  EXPECT_TRUE(started.any());
}

TEST(NewClients, SeesAClientOfThisHost) {
  const Scratch programs;
  std::filesystem::copy("/bin/sleep", programs / "nerdctl");
  std::list<Process> clients;
  // Other tests may start so many processes at once that one is passed over.
  EXPECT_TRUE(eventually([&] {
    NewClients started;
    clients.emplace_back(Invocation{.arguments = {programs / "nerdctl", "600"}});
    return started.any();
  }));
}

}  // namespace
}  // namespace headroom::test
