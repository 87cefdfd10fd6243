#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/cache_contents.h"
#include "tests/support/fake_registry.h"
#include "tests/support/program.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class RegistryHits : public testing::Test {
 protected:
  HttpResponse fetch(const std::string& repository, const TestLayer& layer, const Headers& headers = {}) const {
    return served_.get(fmt::format("/v2/{}/blobs/{}", repository, layer.blob.descriptor.digest.string()), headers);
  }
  Json stats() const { return headroom_.json({"cache", "stats"}); }

  TestLayer base_ = noise_layer(kib(100), 1);
  TestLayer step_ = noise_layer(kib(300), 2);
  FakeRegistry upstream_;
  Headroom headroom_;
  ServedCache served_{fmt::format("[[http.mirror]]\nregistry = '{}'\nprefix = 'up'", upstream_.host()),
                      headroom_.state()};
};

TEST_F(RegistryHits, MirroredBlobSavesADownloadFromItsSecondWholeReadOn) {
  upstream_.add("base:1", make_image({base_}));
  ASSERT_TRUE(fetch("up/base", base_).ok());
  ASSERT_EQ(fetch("up/base", base_, {{"Range", "bytes=-8"}}).status, 206);
  EXPECT_EQ(stats()["hits"].integer(), 0);
  fetch("up/base", base_);
  fetch("up/base", base_);
  served_.stop();
  EXPECT_EQ(stats()["hits"].integer(), 2);
  EXPECT_EQ(stats()["bytes_not_downloaded"].bytes(), base_.blob.descriptor.size * 2);
  EXPECT_EQ(stats()["steps_not_rebuilt"].integer(), 0);
}

TEST_F(RegistryHits, OnlyTheResultOfAStepInABuildCacheCountsAsAStep) {
  const auto digest = [](const TestLayer& layer) { return layer.blob.descriptor.digest.string(); };
  const Blob config =
      make_blob(media_type::kCacheConfig,
                fmt::format(R"({{"layers": [{{"blob": "{}", "parent": -1}}, {{"blob": "{}", "parent": 0}}], "records": [
                       {{"layers": [{{"layer": 0}}]}}, {{"layers": [{{"layer": 1}}], "inputs": [[{{"link": 0}}]]}}]}})",
                            digest(base_), digest(step_)));
  const Json layers = Json::array({base_.blob.descriptor.to_json(), step_.blob.descriptor.to_json()});
  const Blob manifest = make_blob(
      media_type::kOciManifest,
      Json::object({{"schemaVersion", 2}, {"config", config.descriptor.to_json()}, {"layers", layers}}).dump());
  store_image(served_.cache(), {manifest.descriptor, {base_.blob, step_.blob, config, manifest}}, "main", "builds");
  store_image(served_.cache(), make_image({base_, step_}), "1", "app");
  for (const char* repository : {"builds", "app"}) {
    for (const TestLayer& layer : {base_, step_}) ASSERT_TRUE(fetch(repository, layer).ok());
  }
  EXPECT_EQ(stats()["hits"].integer(), 4);
  EXPECT_EQ(stats()["hit_bytes"].bytes(), (base_.blob.descriptor.size + step_.blob.descriptor.size) * 2);
  EXPECT_THAT(headroom_.run({"cache", "stats"}).out, HasSubstr("0 B not downloaded, 1 step not rebuilt"));
}

TEST_F(RegistryHits, CountsThatCannotBeReadStartAgainAndNeverFailAPull) {
  store_image(served_.cache(), make_image({base_}), "1");
  const Path file = put(headroom_.state() / "cache/hits", "nonsense");
  fetch("app", base_);
  EXPECT_EQ(stats()["hits"].integer(), 1);
  std::filesystem::remove(file);
  std::filesystem::create_directory(file);
  EXPECT_TRUE(fetch("app", base_).body == *base_.blob.content);
}

}  // namespace
}  // namespace headroom::test
