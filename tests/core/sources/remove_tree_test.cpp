#include "core/sources/remove_tree.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

TEST(RemoveTree, ThreadsThatShareAWideAndDeepTreeLeaveNothingAndFollowNoLink) {
  const Scratch scratch;
  const Path precious = put(scratch / "precious/data", "kept").parent_path();
  for (int i = 0; i < 2000; ++i) put(scratch / fmt::format("tree/flat/{}", i), "");
  for (int branch = 0; branch < 8; ++branch) {
    Path folder = scratch / fmt::format("tree/{}", branch);
    for (int depth = 0; depth < 80; ++depth) {
      put((folder /= "d") / "file", "");
      create_directory_symlink(precious, folder / "link");
    }
  }
  const Folder parent = Folder::open(scratch.path()).value();
  remove_tree(parent, "tree");
  EXPECT_THAT(parent.names(), testing::ElementsAre("precious"));
  EXPECT_EQ(read_file(precious / "data"), "kept");
}

}  // namespace
}  // namespace headroom::test
