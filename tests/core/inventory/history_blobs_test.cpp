#include "core/inventory/history_blobs.h"

#include <gmock/gmock.h>

#include "model/file_group.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

Layer history_blob(const std::string& path, Duration came) {
  return {.root = "/store",
          .path = path,
          .owner = "metadata",
          .form = LayerForm::blob,
          .stamp = std::to_string(unix_nanos(TimePoint{500'000h} + came)),
          .held = true};
}

Listing with_history(const std::string& second = "b") {
  return {
      .layers = {history_blob("a", 0s), history_blob(second, 9s), history_blob("manifest", 9s), history_blob("c", 1h)},
      .items = {{.id = "image", .layers = {2}}}};
}

TEST(HistoryBlobs, ThoseOfOneTimeBecomeOneHeldLayerAndAnItemKeepsItsOwn) {
  Listing listing = with_history();
  Listing changed = with_history("other");
  group_history_blobs({&listing});
  group_history_blobs({&changed});
  ASSERT_EQ(listing.layers.size(), 3U);
  EXPECT_EQ(listing.layers[listing.items[0].layers[0]].path, "manifest");
  EXPECT_THAT(listing.layers[1].group->paths, ElementsAre("a", "b"));
  EXPECT_TRUE(listing.layers[1].held);
  EXPECT_NE(listing.layers[1].stamp, changed.layers[1].stamp);
  EXPECT_EQ(listing.layers[2].stamp, changed.layers[2].stamp);
}

TEST(HistoryBlobs, StayApartWhereAnotherSourceListsThemToo) {
  Listing docker = with_history();
  Listing containerd{.layers = {{.root = "/store", .path = "b", .form = LayerForm::blob}}};
  group_history_blobs({&docker, &containerd});
  EXPECT_EQ(docker.layers.size(), 4U);
}

}  // namespace
}  // namespace headroom
