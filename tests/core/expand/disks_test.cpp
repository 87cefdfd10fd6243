#include "core/expand/disks.h"

#include <gmock/gmock.h>

#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

// A stand-in for /sys, as the lab has no disks on a network.
TEST(LocalDisks, AVolumeIsLocalOnlyIfAllThatItIsMadeOfIs) {
  const Scratch sys;
  const Path sata = sys / "pci0/ata1/block/sda/sda1";
  const Path iscsi = sys / "platform/host3/session1/block/sdb";
  const Path volume = sys / "virtual/block/dm-0";
  const Path encrypted = sys / "virtual/block/dm-1";
  for (const Path& device : {sata, iscsi, volume, encrypted}) create_directories(device / "slaves");
  create_symlink(volume, encrypted / "slaves/dm-0");
  create_symlink(sata, volume / "slaves/sda1");
  EXPECT_TRUE(is_local_device(encrypted));
  EXPECT_FALSE(is_local_device(iscsi));

  create_symlink(iscsi, volume / "slaves/sdb");
  EXPECT_FALSE(is_local_device(encrypted));
}

}  // namespace
}  // namespace headroom::test
