#include "oci/layout.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "tests/support/images.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

TEST(Layout, ReachesEveryBlobOfATagAndNoneOfAReplacedOne) {
  const Scratch folder;
  const Image image = make_index({make_image({noise_layer(kib(4), 1)}, Platform::parse("amd64")),
                                  make_image({make_layer({{"a/b", "text"}})}, Platform::parse("arm64"))});
  write_layout(folder.path(), make_image({noise_layer(kib(4), 2)}));
  write_layout(folder.path(), image);

  const Layout layout = Layout::open(folder.path());
  std::set<Digest> expected;
  for (const Blob& blob : image.blobs) expected.insert(blob.descriptor.digest);
  EXPECT_EQ(layout.reachable(layout.index().manifests), expected);
  EXPECT_EQ(layout.find("").value().digest, image.descriptor.digest);
  EXPECT_FALSE(layout.find("other"));
}

TEST(Layout, ADamagedManifestIsAnErrorRatherThanALeaf) {
  const Scratch folder;
  const Image image = make_image({noise_layer(kib(4), 1)});
  write_layout(folder.path(), image);
  put(folder / image.descriptor.digest.blob_path(), "{}");
  EXPECT_THROW(Layout::open(folder.path()).reachable({image.descriptor}), Error);
}

TEST(Manifest, FindsTheConfigInBothFormsOfCacheManifest) {
  const Json config = Descriptor::of(media_type::kCacheConfig, "{}").to_json();
  const Json layer = Descriptor::of(media_type::kOciGzip, "layer").to_json();
  for (const Json& form : {Json::object({{"manifests", Json::array({layer, config})}}),
                           Json::object({{"config", config}, {"layers", Json::array({layer})}})}) {
    const Manifest manifest = Manifest::parse(form.dump(), "cache");
    EXPECT_EQ(manifest.cache_config().value().digest, Digest::of("{}"));
    ASSERT_EQ(manifest.references().size(), 2U);
    EXPECT_FALSE(manifest.references().front().is_manifest());
  }
}

TEST(Manifest, RefusesWhatItCannotFollow) {
  for (const char* text : {"{}", "[]", R"({"schemaVersion":1,"fsLayers":[]})", R"({"manifests":[{"digest":"../x"}]})",
                           R"({"schemaVersion":2,"mediaType":"application/x","blobs":[]})"}) {
    EXPECT_THROW(Manifest::parse(text, "it"), Error) << text;
  }
}

}  // namespace
}  // namespace headroom::test
