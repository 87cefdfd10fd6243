#include "base/folder.h"

#include <gtest/gtest.h>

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

TEST(Folder, RefusesToReadPastALimit) {
  const Scratch scratch;
  put(scratch / "large", std::string(2000, 'x'));
  EXPECT_THROW(Folder::open(scratch.path())->read("large", kib(1)), Error);
}

}  // namespace
}  // namespace headroom::test
