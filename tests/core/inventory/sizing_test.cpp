#include <gmock/gmock.h>

#include "base/process.h"
#include "base/text.h"
#include "core/inventory/scan_steps.h"
#include "core/inventory/shares.h"
#include "core/inventory/usage.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

class Sizing : public testing::Test {
 protected:
  /// Each name is a committed layer and an item that holds it.
  Inventory scan(const std::vector<std::string>& names, const std::string& stamp = "1") {
    Filesystems filesystems;
    filesystems.add(scratch.path());
    Inventory inventory{.filesystems = {{filesystems.all().front()}}};
    for (const std::string& name : names) {
      inventory.items.push_back({{.layers = {inventory.layers.size()}}});
      inventory.layers.push_back({{.root = scratch.path(), .path = name, .stamp = stamp}});
    }
    size_layers(inventory, index, Purpose::account);
    return inventory;
  }

  static Bytes freed(const Inventory& inventory, const std::vector<std::size_t>& items) {
    return total(Usage{inventory}.freed_by(items)).bytes;
  }

  Scratch scratch;
  Index index{scratch / "index.db"};
};

TEST_F(Sizing, AgreesWithDuOnLinksHolesAndSymlinks) {
  put(scratch / "outside/large", noise(mib(1), 1));
  for (int i = 0; i < 200; ++i) put(scratch / "a" / std::to_string(i % 7) / std::to_string(i), noise(kib(i), i));
  std::filesystem::create_hard_link(scratch / "a/1/99", scratch / "a/link");
  std::filesystem::resize_file(put(scratch / "a/sparse", ""), gib(1).count);
  std::filesystem::create_symlink(scratch / "outside", scratch / "a/symlink");
  const auto du = [&](const char* unit) {
    return parse_unsigned(split(run_process({{"du", "-sx", unit, scratch / "a"}}).out, '\t').at(0)).value();
  };

  const Inventory inventory = scan({"a"});
  const Space size = inventory.layers[0].size;
  EXPECT_EQ(size.inodes, du("--inodes"));
  EXPECT_EQ((size.bytes - inventory.filesystems[0].inode_cost() * size.inodes).count, du("-B1"));
}

TEST_F(Sizing, ACommittedLayerIsMeasuredOnceForEachStamp) {
  put(scratch / "a/one", noise(mib(1), 1));
  const Space first = scan({"a"}).layers[0].size;
  put(scratch / "a/two", noise(mib(1), 2));
  EXPECT_EQ(scan({"a"}).layers[0].size, first);
  EXPECT_EQ(scan({"a"}, "2").layers[0].size.inodes, first.inodes + 1);
}

TEST_F(Sizing, AFileLinkedIntoALaterLayerIsFreedWithTheLastOfThem) {
  put(scratch / "a/file", noise(mib(1), 1));
  scan({"a"});
  std::filesystem::create_directory(scratch / "b");
  std::filesystem::create_hard_link(scratch / "a/file", scratch / "b/other");

  const Inventory both = scan({"a", "b"});
  EXPECT_LT(freed(both, {0}), kib(64));
  EXPECT_LT(freed(both, {1}), kib(64));
  EXPECT_NEAR(freed(both, {0, 1}).real(), mib(1).real(), kib(64).real());
  std::filesystem::remove_all(scratch / "b");
  EXPECT_GE(freed(scan({"a"}), {0}), mib(1));
}

TEST_F(Sizing, AFileLinkedFromOutsideIsNeverFreed) {
  std::filesystem::create_hard_link(put(scratch / "a/file", noise(mib(1), 1)), scratch / "elsewhere");
  EXPECT_LT(freed(scan({"a"}), {0}), kib(64));
}

TEST(Shares, OverlappingExtentsAreCutByWhoHasThem) {
  const auto extent = [](std::uint64_t start, std::uint64_t length) {
    return Measurement{.shared = {{.start = start, .length = {length}}}};
  };
  const Sharing sharing =
      find_shares(std::vector<Inventory::LayerFacts>(3), {extent(0, 100), extent(0, 70), extent(40, 60)});
  std::map<std::vector<std::size_t>, std::uint64_t> found;
  for (const Share& share : sharing.shares) found[share.layers] = share.size.bytes.count;
  EXPECT_EQ(found, (decltype(found){{{0, 1}, 40}, {{0, 1, 2}, 30}, {{0, 2}, 30}}));
  EXPECT_THAT(sharing.unmatched, testing::Each(false));
}

}  // namespace
}  // namespace headroom::test
