#include "model/naming.h"

#include <gmock/gmock.h>

#include "oci/reference.h"

namespace headroom {
namespace {

using testing::Contains;
using testing::Not;

const Item kDebian{.kind = ItemKind::image, .id = "sha256:0123456789abcdef", .names = {"debian:12"}};

TEST(Pins, MatchEverySpellingOfAName) {
  for (const char* pattern :
       {"debian:12", "debian", "deb*", "docker.io/library/debian:12", "docker.io/debian", "library/debian:12",
        "index.docker.io/library/debian:12", "0123456789ab", "sha256:0123456789abc"}) {
    EXPECT_TRUE(names_item(pattern, kDebian)) << pattern;
  }
  for (const char* pattern : {"debian:11", "deb", "example.com/debian:12", "0123", ""}) {
    EXPECT_FALSE(names_item(pattern, kDebian)) << pattern;
  }
}

TEST(Names, AnImageOfContainerdIsMeantByItsDigestItsShortIdAndItsFamiliarName) {
  const std::string digest = Digest::of("manifest").string();
  const Item image{.kind = ItemKind::image, .id = "default/" + digest, .names = {"docker.io/library/app:1"}};
  for (const std::string& word :
       {std::string{"app:1"}, digest, digest.substr(7, 12), "app@" + digest, "app:2@" + digest}) {
    EXPECT_TRUE(names_item(word, image)) << word;
    EXPECT_THAT(words_for(image), Contains(familiar_name(word)));
  }
  for (const std::string& word : {std::string{"app:2"}, "other@" + digest, "app@" + Digest::of("other").string()}) {
    EXPECT_FALSE(names_item(word, image)) << word;
    EXPECT_THAT(words_for(image), Not(Contains(familiar_name(word))));
  }
}

}  // namespace
}  // namespace headroom
