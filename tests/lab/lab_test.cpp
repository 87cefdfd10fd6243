#include "tests/support/lab.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/http.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Lab, FilesystemRunsOutOfInodesAndIsUnmountedAfterwards) {
  Path mount;
  {
    const LoopFilesystem disk{"ext4", mib(32), 64};
    mount = disk.path();
    const std::uint64_t inodes = disk.available().inodes;
    ASSERT_LT(inodes, 64U);
    for (std::uint64_t i = 0; i < inodes; ++i) put(disk / std::to_string(i), "");
    EXPECT_THROW(put(disk / "one-more", ""), Error);
  }
  EXPECT_THAT(read_file("/proc/self/mountinfo").value(), Not(HasSubstr(mount.native())));
}

TEST(Lab, RegistryStopsAndStartsOnItsPort) {
  const LabRegistry registry;
  const HttpRequest ping{.url = "http://" + registry.host() + "/v2/"};
  EXPECT_TRUE(send(ping).ok());
  registry.stop();
  EXPECT_THROW(send(ping), Error);
  registry.start();
  EXPECT_TRUE(send(ping).ok());
}

TEST(Lab, DaemonEndsWithAProgramThatCrashed) {
  const Scratch scratch;
  const std::string lock = put(scratch / "lock", "");
  const std::string script = R"(exec 8<"$0"; flock 8; setsid sleep 600 & kill -KILL $$)";
  const ProcessResult crashed =
      run_process({.arguments = {source_folder() / "scripts/lab", "enter", "sh", "-c", script, lock}});
  EXPECT_EQ(crashed.exit_code, 128 + SIGKILL) << crashed.err;
  EXPECT_EQ(run_process({.arguments = {"flock", "--nonblock", lock, "true"}}).exit_code, 0);
}

}  // namespace
}  // namespace headroom::test
