#include <gmock/gmock.h>

#include "store/cache/importer.h"
#include "store/cache/parts.h"
#include "store/cache/verify.h"
#include "tests/support/cache_contents.h"
#include "tests/support/fault_trial.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using testing::IsEmpty;

const Blob& layer_of(const Image& image) {
  return *std::ranges::max_element(image.blobs, {}, [](const Blob& blob) { return blob.descriptor.size; });
}

StoredManifest manifest_of(const Image& image) {
  return {image.descriptor.digest, image.descriptor.media_type, *image.blobs.back().content};
}

/// The life of a cache: two pushes to one tag, an import, a second push of a layer, a new index, and a removal.
class CacheFaults : public testing::Test {
 protected:
  void work(const Path& folder, Promises& promises) const {
    Cache cache{folder / "cache", kNoGraces};
    push(cache, older_, promises);
    promises.step({}, [&] { deduplicate_all(cache, 1); });
    push(cache, newer_, promises);
    promises.step({}, [&] { deduplicate_all(cache, 1); });
    promises.step(blobs_of(older_, ""), [&] { cache.collect(); });
    promises.step({{"imported", older_.descriptor.digest.string()}}, [&] { import(cache, older_); });
    promises.step({}, [&] { store_blob(cache, *layer_of(newer_).content); });
    promises.step({}, [&] { cache.parts().pieces.index().rebuild(); });
    promises.step({}, [&] { deduplicate_all(cache, 1); });
    promises.step({{"app", ""}}, [&] { cache.remove_tag("app", "latest"); });
    promises.step(blobs_of(newer_, ""), [&] { cache.collect(); });
  }

  Facts examine(const Path& folder) const {
    Cache cache{folder / "cache", kNoGraces};
    Facts facts = tags_in(cache);
    const Facts tags = facts;
    for (const Image* image : {&older_, &newer_}) {
      for (const Blob& blob : image->blobs) {
        if (load_blob(cache, blob.descriptor.digest) == *blob.content) facts[blob.descriptor.digest.string()] = "held";
      }
    }
    EXPECT_THAT(verify_cache(cache, false).damage, IsEmpty());
    deduplicate_all(cache, 1);
    EXPECT_THAT(cache.collect().warnings, IsEmpty());
    Cache tidied{folder / "cache"};
    EXPECT_EQ(tags_in(tidied), tags);
    EXPECT_TRUE(cache::names_in(folder / "cache/staging").empty() || !cache.parts().root.exists());
    return facts;
  }

  FaultTrial trial() const {
    return {std::bind_front(&CacheFaults::work, this), std::bind_front(&CacheFaults::examine, this)};
  }

 private:
  static Facts blobs_of(const Image& image, const std::string& value) {
    Facts facts;
    for (const Blob& blob : image.blobs) {
      if (!blob.descriptor.is_manifest()) facts[blob.descriptor.digest.string()] = value;
    }
    return facts;
  }

  static void push(Cache& cache, const Image& image, Promises& promises) {
    for (const Blob& blob : image.blobs) {
      if (blob.descriptor.is_manifest()) continue;
      promises.step({{blob.descriptor.digest.string(), "held"}}, [&] { store_blob(cache, *blob.content); });
    }
    promises.step({{"app", image.descriptor.digest.string()}},
                  [&] { EXPECT_FALSE(cache.put_manifest("app", manifest_of(image), "latest")); });
  }

  void import(Cache& cache, const Image& image) const {
    Importer importer{cache, "imported", 1};
    for (const Blob& blob : image.blobs) {
      if (blob.descriptor.is_manifest()) continue;
      importer.add_blob(cache::File::open(put(inputs_ / "blob", *blob.content)).value(), blob.descriptor.digest,
                        [](double) {});
    }
    importer.add_manifest(manifest_of(image), "latest");
  }

  /// For each repository, the digest of its tag, which must lead to a whole image.
  Facts tags_in(Cache& cache) const {
    Facts facts;
    for (const std::string repository : {"app", "imported"}) {
      const std::optional<StoredManifest> found = cache.manifest(repository, "latest", Reading::brief);
      if (!found) continue;
      facts[repository] = found->digest.string();
      EXPECT_TRUE(holds_image(cache, found->digest == older_.descriptor.digest ? older_ : newer_, repository));
    }
    return facts;
  }

  Scratch inputs_;
  // They share half of their files, so that removing one leaves a pack partly used.
  Image older_ = prose_image(0, 3);
  Image newer_ = prose_image(2, 5);
};

TEST_F(CacheFaults, APowerCutLosesNothingThatWasAcknowledged) { trial().cut_each_change(); }
TEST_F(CacheFaults, AnyChangeMayFailWithoutHarm) { trial().fail_each_change(); }

}  // namespace
}  // namespace headroom::test
