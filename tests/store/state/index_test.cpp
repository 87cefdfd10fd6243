#include "store/state/index.h"

#include <gmock/gmock.h>

#include "store/state/ledger.h"
#include "store/state/packing.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

const std::vector<FileRecord> kFiles{
    {"a/b", kib(8), "hash", {{.start = 4096, .length = kib(4)}, {.start = 8192, .length = kib(4)}}},
    {"\xff\n", gib(9), "", {{SharedRange::Kind::inode, 7, gib(9), 1, 2}}}};

TEST(Index, KeepsLayersAndListingsAcrossReopening) {
  const Scratch scratch;
  const Listing listing{
      {"/r"},
      {{.root = "/r", .path = "x", .except = {"x/y z"}, .owner = "images", .stamp = "s"}},
      {{.kind = ItemKind::image, .id = "1", .names = {"a:1", "b:1"}, .layers = {0}}, {.id = "2", .parents = {0}}}};
  {
    Index index{scratch / "index.db"};
    index.save_layer("/r/x", "s", {mib(1), 3}, kFiles);
    index.save_listing("source", listing);
  }
  Index index{scratch / "index.db"};
  EXPECT_EQ(index.files("/r/x"), kFiles);
  EXPECT_EQ(index.measurements().at("/r/x"),
            (Measurement{"s", {mib(1), 3}, {{.start = 4096, .length = kib(8)}, kFiles[1].shared[0]}}));
  const Listing read = index.listing("source").value();
  EXPECT_EQ(read.layers.at(0).except, listing.layers[0].except);
  EXPECT_EQ(read.items.at(0).names, listing.items[0].names);
  EXPECT_EQ(read.items.at(1).parents, listing.items[1].parents);
  index.forget_layer("/r/x");
  EXPECT_TRUE(index.files("/r/x").empty());
}

TEST(Index, ADamagedOneIsSetAsideAndStartedAgain) {
  const Scratch scratch;
  Index index{put(scratch / "index.db", noise(kib(16), 1))};
  index.save_layer("key", "s", {mib(1), 1}, {});
  EXPECT_FALSE(index.trouble());
  EXPECT_EQ(Index{scratch / "index.db"}.measurements().size(), 1);
  EXPECT_EQ(read_file(scratch / "index.db.damaged"), noise(kib(16), 1));
}

TEST(Index, GoesOnInMemoryUntilItCanBeWritten) {
  const Scratch scratch;
  Index index{scratch / "later/index.db"};
  index.save_layer("key", "s", {mib(1), 1}, kFiles);
  EXPECT_TRUE(index.trouble());
  EXPECT_EQ(index.files("key"), kFiles);
  std::filesystem::create_directory(scratch / "later");
  index.return_to_disk();
  EXPECT_FALSE(index.trouble());
  EXPECT_EQ(Index{scratch / "later/index.db"}.files("key"), kFiles);
}

TEST(Index, StateFromANewerVersionIsRefusedAndUntouched) {
  const Scratch scratch;
  const Path file = scratch / "state.db";
  Database{file, {}, Database::Durability::whole}.run("PRAGMA user_version = 99");
  const std::optional<std::string> before = read_file(file);
  EXPECT_THAT([&] { Index{file}; }, testing::ThrowsMessage<Error>(testing::HasSubstr("has format 99")));
  EXPECT_THROW(Ledger{file}, Error);
  EXPECT_EQ(read_file(file), before);
}

TEST(Index, DamageInAPackedListIsNoticed) {
  const std::string packed = pack(kFiles);
  for (std::size_t length = 0; length < packed.size(); ++length)
    EXPECT_THROW(unpack_files(packed.substr(0, length)), Error);
}

TEST(Ledger, KeepsOnlyTheNewestRemovals) {
  Ledger ledger{{}};
  ledger.record(std::vector<RemovalRecord>(Ledger::kRemovalsKept, {.name = "old"}));
  ledger.record({{.name = "it's new", .reason = "idle"}});
  const std::vector<RemovalRecord> removals = ledger.removals();
  EXPECT_EQ(removals.size(), Ledger::kRemovalsKept);
  EXPECT_EQ(removals.front().name, "it's new");
}

TEST(Index, ForgetsSourcesThatHaveLongGone) {
  Index index{{}};
  for (int i = 0; i < 100; ++i) {
    index.save_listing(std::to_string(i), {});
    index.save_use(std::to_string(i), "item", {});
    index.keep_sources({"0", std::to_string(i)});
  }
  for (const char* kept : {"0", "90", "99"}) EXPECT_TRUE(index.listing(kept)) << kept;
  EXPECT_FALSE(index.listing("1"));
  EXPECT_TRUE(index.uses("1").empty());
}

}  // namespace
}  // namespace headroom::test
