#include "os/resources.h"

#include <gtest/gtest.h>

#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

/// A host with 16 GiB, of which 12 are available, and eight CPUs.
class FakeHost : public testing::Test {
 protected:
  FakeHost() {
    set("proc/meminfo", "MemTotal:       16777216 kB\nMemFree: 1 kB\nMemAvailable:   12582912 kB");
    set("sys/devices/system/cpu/online", "0-7");
    set("proc/self/status", "Name:\theadroom\nCpus_allowed_list:\t0-63");
  }

  void set(const Path& file, const std::string& text) const { put(root_ / file, text + "\n"); }
  void set(const Path& file, Bytes size) const { set(file, std::to_string(size.count)); }
  Resources read() const { return read_resources(root_.path(), Platform::parse("linux/amd64")); }

  void add_emulator(const std::string& name, const std::string& state, const std::string& flags,
                    const std::string& magic) const {
    set("proc/sys/fs/binfmt_misc/" + name,
        state + "\ninterpreter /usr/bin/" + name + "\nflags: " + flags + "\noffset 0\nmagic 7f454c46" + magic);
  }

 private:
  Scratch root_;
};

TEST_F(FakeHost, WithoutLimitsTheHostsFiguresCount) {
  set("proc/self/cgroup", "0::/job");
  set("sys/fs/cgroup/job/memory.max", "max");
  set("sys/fs/cgroup/job/cpu.max", "max 100000");
  EXPECT_EQ(read().memory, gib(16));
  EXPECT_EQ(read().memory_available, gib(12));
  EXPECT_EQ(read().cpus, 8);
}

TEST_F(FakeHost, TightestAncestorLimitsVersionTwo) {
  set("proc/self/cgroup", "0::/ci.slice/job");
  set("sys/fs/cgroup/ci.slice/memory.max", gib(4));
  set("sys/fs/cgroup/ci.slice/memory.current", gib(3));
  set("sys/fs/cgroup/ci.slice/memory.stat", "active_file 7\ninactive_file " + std::to_string(gib(1).count));
  set("sys/fs/cgroup/ci.slice/cpu.max", "400000 100000");
  set("sys/fs/cgroup/ci.slice/job/memory.max", gib(8));
  set("sys/fs/cgroup/ci.slice/job/cpu.max", "150000 100000");
  EXPECT_EQ(read().memory, gib(4));
  EXPECT_EQ(read().memory_available, gib(2));
  EXPECT_EQ(read().cpus, 1.5);
}

TEST_F(FakeHost, ContainerSeesItsVersionOneGroupAtTheTop) {
  set("proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n3:cpuset:/x\n1:name=systemd:/");
  set("sys/fs/cgroup/memory/memory.limit_in_bytes", gib(2));
  set("sys/fs/cgroup/memory/memory.usage_in_bytes", gib(1));
  set("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file " + std::to_string(mib(512).count));
  set("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  set("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(read().memory, gib(2));
  EXPECT_EQ(read().memory_available, mib(1536));
  EXPECT_EQ(read().cpus, 0.5);
}

TEST_F(FakeHost, UnlimitedVersionOneGroupLeavesTheAffinity) {
  set("proc/self/cgroup", "5:memory:/\n4:cpu:/");
  set("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  set("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  set("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  set("proc/self/status", "Cpus_allowed_list:\t0-1,5,9");
  EXPECT_EQ(read().memory, gib(16));
  EXPECT_EQ(read().cpus, 3);
}

TEST_F(FakeHost, GpusAreFoundButNotTheServersConsole) {
  const auto add = [&](const std::string& address, const char* kind, const char* vendor, const char* product) {
    set("sys/bus/pci/devices/" + address + "/class", kind);
    set("sys/bus/pci/devices/" + address + "/vendor", vendor);
    set("sys/bus/pci/devices/" + address + "/device", product);
  };
  add("0000:01:00.0", "0x030200", "0x10de", "0x20b0");
  add("0000:01:00.1", "0x040300", "0x10de", "0x1aef");
  add("0000:02:00.0", "0x030000", "0x1a03", "0x2000");
  add("0000:03:00.0", "0x038000", "0x1002", "0x740f");
  set("proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t\t NVIDIA A100\nIRQ: 1");
  set("sys/bus/pci/devices/0000:03:00.0/mem_info_vram_total", gib(64));

  const std::vector<Gpu> gpus = read().gpus;
  ASSERT_EQ(gpus.size(), 2U);
  EXPECT_EQ(gpus[0].vendor, "nvidia");
  EXPECT_EQ(gpus[0].model, "NVIDIA A100");
  EXPECT_EQ(gpus[1].model, "1002:740f");
  EXPECT_EQ(gpus[1].memory, gib(64));
}

TEST_F(FakeHost, ProcessorsFlagsGiveItsLevels) {
  set("proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3 avx");
  EXPECT_EQ(to_string(read().native), "linux/amd64, linux/amd64/v2, linux/386");
}

TEST_F(FakeHost, OnlyEmulatorsThatWorkInContainersCount) {
  set("proc/sys/fs/binfmt_misc/status", "enabled");
  add_emulator("any-name", "enabled", "POCF", "0201010000000000000000000200b700");
  add_emulator("qemu-s390x", "enabled", "F", "02020100000000000000000000020016");
  add_emulator("qemu-riscv64", "enabled", "OC", "0201010000000000000000000200f300");
  add_emulator("qemu-ppc64le", "disabled", "F", "02010100000000000000000002001500");
  add_emulator("qemu-i386", "enabled", "F", "01010100000000000000000002000300");
  EXPECT_EQ(to_string(read().emulated), "linux/arm64, linux/s390x");

  set("proc/sys/fs/binfmt_misc/status", "disabled");
  EXPECT_TRUE(read().emulated.empty());
}

TEST(Resources, ThisHostHasMemoryAndACpu) {
  const Resources resources = read_resources();
  EXPECT_GT(resources.memory, mib(64));
  EXPECT_LE(resources.memory_available, resources.memory);
  EXPECT_GT(resources.cpus, 0);
}

}  // namespace
}  // namespace headroom::test
