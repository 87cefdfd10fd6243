#include "base/folder.h"

#include <gtest/gtest.h>

#include <map>

#include "base/error.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

TEST(Folder, NoPathLeadsOutOfIt) {
  const Scratch scratch;
  const Path secret = put(scratch / "outside/secret", "x");
  put(scratch / "inside/a/file", "content");
  std::filesystem::create_symlink(scratch / "outside", scratch / "inside/link");
  std::filesystem::create_symlink(secret, scratch / "inside/file-link");
  ASSERT_EQ(::mkfifo((scratch / "inside/pipe").c_str(), 0600), 0);
  const Folder folder = Folder::open(scratch / "inside").value();

  EXPECT_EQ(folder.read("a/file"), "content");
  for (const std::string& path :
       std::vector<std::string>{"../outside/secret", "link/secret", "a/../../outside/secret", secret}) {
    EXPECT_FALSE(folder.read(path)) << path;
    EXPECT_FALSE(folder.remove_file(path)) << path;
  }
  EXPECT_FALSE(folder.read("file-link"));
  EXPECT_FALSE(folder.read("pipe"));
  EXPECT_TRUE(folder.names("link").empty());
  EXPECT_TRUE(folder.remove_file("file-link"));
  EXPECT_TRUE(std::filesystem::exists(secret));
}

TEST(Folder, WalkFollowsNoSymlinkAndEndsAtItsDepth) {
  const Scratch scratch;
  Path deep = "inside";
  for (int level = 0; level < Folder::kDeepest + 5; ++level) deep /= "d";
  for (const Path& file : {deep / "file", Path{"outside/secret"}, Path{"inside/skipped/file"}})
    put(scratch.path() / file, "x");
  std::filesystem::create_symlink(scratch / "outside", scratch / "inside/link");

  std::map<std::string, int> seen;
  const auto count = [&](const Folder::Entry& entry) {
    ++seen[entry.name];
    entry.enter();
  };
  const auto skips = [](const Folder&, const std::string& name) { return name == "skipped"; };
  Folder::open(scratch / "inside")->walk({count, skips});
  EXPECT_EQ(seen, (std::map<std::string, int>{{"d", Folder::kDeepest + 1}, {"link", 1}}));
}

TEST(Folder, RefusesToReadPastALimit) {
  const Scratch scratch;
  put(scratch / "large", std::string(2000, 'x'));
  EXPECT_THROW(Folder::open(scratch.path())->read("large", kib(1)), Error);
}

}  // namespace
}  // namespace headroom::test
