#include <gmock/gmock.h>

#include "oci/layout.h"
#include "tests/support/cache_contents.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CacheCommand : public testing::Test {
 protected:
  Json import(const Image& what, const std::string& name) {
    write_layout(scratch / "in", what);
    return headroom.json({"cache", "import", at("oci", "in"), name});
  }

  std::string at(const std::string& kind, const std::string& name) const {
    return kind + ":" + (scratch / name).native();
  }
  Json stats() const { return headroom.json({"cache", "stats"}); }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const Json& tag : headroom.json({"cache", "ls"})["tags"].elements()) found.push_back(tag["name"].string());
    return found;
  }

  void expect_refusal(const std::vector<std::string>& arguments, int exit_code, const std::string& cause) const {
    const ProcessResult result = headroom.run(arguments);
    EXPECT_EQ(result.exit_code, exit_code) << result.err;
    EXPECT_THAT(result.err, HasSubstr(cause));
  }

  Scratch scratch;
  Headroom headroom;
  Image image = prose_image(1, 20);
};

TEST_F(CacheCommand, AnIndexComesBackByteForByteThroughALayoutAndAnArchive) {
  const Image index = make_index({image, make_image({noise_layer(kib(100), 1)}, Platform::parse("linux/s390x"))});
  EXPECT_EQ(import(index, "team/app:v1")["digest"].string(), index.descriptor.digest.string());
  EXPECT_EQ(stats()["deduplicated_blobs"].integer(), 2);
  headroom.json({"cache", "export", "team/app:v1", at("oci-archive", "app.tar")});

  const Headroom other;
  other.json({"cache", "import", at("oci-archive", "app.tar"), "copy"});
  write_layout(scratch / "out", prose_image(50, 51), "old");
  other.json({"cache", "export", "copy:latest", at("oci", "out:new")});
  const Layout layout = Layout::open(scratch / "out");
  EXPECT_TRUE(layout.find("old"));
  EXPECT_EQ(layout.find("new").value().digest, index.descriptor.digest);
  for (const Blob& blob : index.blobs) EXPECT_TRUE(layout.read_blob(blob.descriptor.digest) == *blob.content);
}

TEST_F(CacheCommand, ReadsAnOlderDockerSaveWithLinkedLayersAndSeveralImages) {
  const std::string layer = make_tar(prose_files(1, 5));
  const std::string list = R"([{"Config":"c.json","RepoTags":["one:1"],"Layers":["a/layer.tar"]},
                               {"Config":"c.json","RepoTags":["two:1"],"Layers":["a/layer.tar","b/layer.tar"]}])";
  put(scratch / "saved.tar", gzip(make_tar({{"a/layer.tar", layer},
                                            {.path = "b/layer.tar", .link_to = "../a/layer.tar"},
                                            {"c.json", "{}"},
                                            {"manifest.json", list}})));
  expect_refusal({"cache", "import", at("docker-archive", "saved.tar"), "app"}, 2, "one:1, two:1");
  headroom.json({"cache", "import", at("docker-archive", "saved.tar:docker.io/library/two:1"), "app"});
  headroom.json({"cache", "export", "app", at("oci", "out")});
  const Layout layout = Layout::open(scratch / "out");
  const Manifest manifest = layout.manifest(layout.find("").value().digest).value();
  EXPECT_EQ(manifest.layers.size(), 2);
  EXPECT_TRUE(layout.read_blob(manifest.layers.at(1).digest) == layer);
}

TEST_F(CacheCommand, BadInputIsRefusedAndLeavesNothing) {
  expect_refusal({"cache"}, 2, "see headroom cache --help");
  expect_refusal({"cache", "import", "docker://debian", "app"}, 2, "oci:DIR");
  expect_refusal({"cache", "import", at("oci", "absent"), "app"}, 2, "does not exist");
  expect_refusal({"cache", "export", "App:1", at("oci", "out")}, 2, "lower case");
  expect_refusal({"cache", "export", "app:1", at("oci", "out")}, 1, "has no app:1");
  EXPECT_FALSE(std::filesystem::exists(headroom.state() / "cache"));

  put(scratch / "cut.tar", make_tar(prose_files(1, 2)).substr(0, 9000));
  expect_refusal({"cache", "import", at("oci-archive", "cut.tar"), "app"}, 2, "cannot read the archive");
  const TestLayer layer = noise_layer(kib(200), 1);
  write_layout(scratch / "in", make_image({layer}));
  const Path file = scratch / "in" / layer.blob.descriptor.digest.blob_path();
  damage(file);
  expect_refusal({"cache", "import", at("oci", "in"), "app"}, 1, "do not match its digest");
  std::filesystem::remove(file);
  expect_refusal({"cache", "import", at("oci", "in"), "app"}, 1, "lacks the blob");
  EXPECT_EQ(stats()["blobs"].integer(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(headroom.state() / "cache/packs"));
}

TEST_F(CacheCommand, RemovingAndCollectingGivesTheSpaceBack) {
  import(image, "app:main");
  import(prose_image(100, 160), "app:pr-1");
  headroom.json({"cache", "export", "app:pr-1", at("oci", "out")});
  const Bytes before = stats()["stored_bytes"].bytes();
  expect_refusal({"cache", "rm", "app:main", "app:typo"}, 1, "nothing was removed");
  EXPECT_THAT(headroom.json({"cache", "rm", "app:pr-*"})["removed_tags"].strings(), ElementsAre("app:pr-1"));
  EXPECT_GT(headroom.json({"cache", "gc"})["freed_bytes"].bytes(), before.scaled(0.4));
  EXPECT_THAT(names(), ElementsAre("app:main"));
  EXPECT_TRUE(headroom.json({"cache", "verify"})["sound"].boolean());
}

TEST_F(CacheCommand, GcFinishesDeduplicationAndCanOverrideTheGraces) {
  Cache cache{headroom.state() / "cache"};
  store_image(cache, image, "v1");
  store_blob(cache, "no manifest yet");
  const Json first = headroom.json({"cache", "gc"});
  EXPECT_EQ(first["deduplicated_blobs"].integer(), 1);
  EXPECT_EQ(first["spared_blobs"].integer(), 1);
  EXPECT_EQ(headroom.json({"cache", "gc", "--grace", "0"})["removed_blobs"].integer(), 1);
  EXPECT_TRUE(holds_image(cache, image));
}

TEST_F(CacheCommand, VerifyFailsOnDamageUntilItIsRepaired) {
  import(image, "app:v1");
  damage(*std::filesystem::directory_iterator{headroom.state() / "cache/packs"});
  expect_refusal({"cache", "export", "app:v1", at("oci-archive", "out.tar")}, 1, "verify --repair");
  EXPECT_FALSE(std::filesystem::exists(scratch / "out.tar"));
  EXPECT_THAT(headroom.json({"cache", "verify"}, 1)["damaged_tags"].strings(), ElementsAre("app:v1"));
  EXPECT_THAT(headroom.run({"cache", "verify", "--repair"}).out, HasSubstr("Removed app:v1"));
  EXPECT_EQ(headroom.run({"cache", "verify"}).exit_code, 0);
}

TEST_F(CacheCommand, TheLimitRemovesTheLeastRecentlyUsedButNotThePinned) {
  headroom.configure("min_age = 0\n[cache]\nlimit = \"4.4MiB\"");
  headroom.run({"pin", "app:1"});
  for (int i = 1; i <= 3; ++i) import(make_image({noise_layer(mib(1), i)}), "app:" + std::to_string(i));
  headroom.json({"cache", "export", "app:2", at("oci", "out")});
  EXPECT_THAT(import(make_image({noise_layer(mib(1), 4)}), "app:4")["removed_tags"].strings(), ElementsAre("app:3"));
  EXPECT_THAT(names(), ElementsAre("app:1", "app:2", "app:4"));
}

TEST_F(CacheCommand, TheLimitRemovesNothingWhileTheLedgerLacksAPin) {
  headroom.run({"pin", "app:1"});
  for (int i = 1; i <= 2; ++i) import(make_image({noise_layer(mib(1), i)}), "app:" + std::to_string(i));
  std::filesystem::remove(headroom.state() / "ledger.db");
  headroom.configure("min_age = 0\n[cache]\nlimit = \"1MiB\"");
  expect_refusal({"cache", "gc"}, 1, "doctor --repair");
  EXPECT_THAT(names(), ElementsAre("app:1", "app:2"));
}

TEST_F(CacheCommand, PruneTakesTagsButNotOneThatABuildJustRead) {
  headroom.configure("min_age = 0\nballast = 0");
  import(image, "app:idle");
  import(prose_image(100, 120), "app:read");
  Cache{headroom.state() / "cache"}.manifest("app", "read");
  const Json result = headroom.json({"prune", "--free", "100%"}, 3);
  ASSERT_EQ(result["removed"].elements().size(), 1);
  EXPECT_EQ(result["removed"].elements()[0]["kind"].string(), "cache-tag");
  EXPECT_GT(result["planned_bytes"].bytes(), kib(100));
  EXPECT_THAT(names(), ElementsAre("app:read"));
  EXPECT_EQ(stats()["deduplicated_blobs"].integer(), 1);
}

}  // namespace
}  // namespace headroom::test
