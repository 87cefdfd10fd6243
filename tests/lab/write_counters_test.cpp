#include "core/eviction/brake/write_counters.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/lab.h"

namespace headroom::test {
namespace {

/// A daemon waits for a runtime, which waits for a step that writes. Each ends once a file of its name is there.
constexpr const char* kChain = R"(
await() { until [ -e "$1" ]; do sleep 0.05; done; }
( (head -c 8000000 /dev/zero >data; echo $BASHPID >step.pid; await step); : >step.ended; await runtime)
: >runtime.ended; await daemon
)";

class WritesOfAStep : public testing::Test {
 protected:
  WritesOfAStep() {
    EXPECT_TRUE(eventually([&] { return read_file(disk_ / "step.pid").value_or("").ends_with('\n'); }));
    const auto step = static_cast<pid_t>(parse_unsigned(trim(read_file(disk_ / "step.pid").value())).value());
    counters_.refresh();
    counters_.all().at(step).writer = "step";
    counters_.read(counters_.all().at(step));
    by_daemon();
  }

  void end(const std::string& name) const {
    put(disk_ / name, "");
    EXPECT_TRUE(eventually([&] { return exists(disk_ / (name + ".ended")); }));
  }
  Bytes by_daemon() { return counters_.read(counters_.all().at(daemon_.pid())).written.bytes; }

  LoopFilesystem disk_{"ext4-in-memory", mib(32)};
  Freezer freezer_;
  WriteCounters counters_{freezer_};
  Process daemon_{{.arguments = {"bash", "-c", kChain}, .folder = disk_.path()}};
};

TEST_F(WritesOfAStep, AreNotCountedAgainWhenItsRuntimeEndsSomeLooksLater) {
  end("step");
  for (int look = 0; look < 4; ++look) counters_.refresh();
  end("runtime");
  counters_.refresh();
  EXPECT_LT(by_daemon(), mib(1));
}

TEST_F(WritesOfAStep, AreNotCountedAgainWhenItEndsDuringALook) {
  counters_.refresh();
  end("step");
  end("runtime");
  EXPECT_LT(by_daemon(), mib(1));
  counters_.refresh();
  EXPECT_LT(by_daemon(), mib(1));
}

}  // namespace
}  // namespace headroom::test
