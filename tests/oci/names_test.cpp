#include <gtest/gtest.h>

#include "base/error.h"
#include "oci/platform.h"
#include "oci/reference.h"

namespace headroom {
namespace {

TEST(Platform, SpellingsOfOnePlatformAreEqual) {
  EXPECT_EQ(to_string(parse_platforms("linux/x86_64, amd64,Linux/AMD64/v1,linux/aarch64,linux/arm64/v8")),
            "linux/amd64, linux/arm64");
  EXPECT_EQ(to_string(parse_platforms("linux/arm,armhf,armel,i386")), "linux/arm/v7, linux/arm/v6, linux/386");
  EXPECT_EQ(Platform::parse("local"), Platform::native());
}

TEST(Platform, RefusesWhatIsNoPlatform) {
  for (const char* text : {"", "linux/", "linux//amd64", "a/b/c/d", "amd46", "linux/amd 64", "linux/$ARCH"}) {
    EXPECT_THROW(Platform::parse(text), Error) << text;
  }
}

TEST(Platform, APullFallsBackToOlderVariantsOnly) {
  const std::vector<Platform> offered = parse_platforms("386,linux/amd64/v2,linux/arm/v6,linux/arm/v7");
  EXPECT_EQ(best_match(Platform::parse("linux/amd64/v3"), offered), 1U);
  EXPECT_EQ(best_match(Platform::parse("linux/amd64"), offered), 0U);
  EXPECT_EQ(best_match(Platform::parse("linux/arm64"), offered), 3U);
  EXPECT_EQ(best_match(Platform::parse("linux/arm/v5"), offered), std::nullopt);
  EXPECT_EQ(best_match(Platform::parse("windows/amd64"), offered), std::nullopt);
}

TEST(Reference, AddsWhatDockerImplies) {
  EXPECT_EQ(Reference::parse("debian").string(), "docker.io/library/debian:latest");
  EXPECT_EQ(Reference::parse("index.docker.io/library/debian:12").familiar(), "debian:12");
  EXPECT_EQ(Reference::parse("team/app").string(), "docker.io/team/app:latest");
  EXPECT_EQ(Reference::parse("localhost/app").registry, "localhost");
  EXPECT_EQ(Reference::parse("[::1]:5000/a__b/c--d:v1.0").string(), "[::1]:5000/a__b/c--d:v1.0");
}

TEST(Reference, TheDigestWinsOverTheTag) {
  const std::string digest = Digest::of("x").string();
  EXPECT_EQ(Reference::parse("example.com:5000/app:1@" + digest).version(), digest);
  EXPECT_EQ(Reference::parse("app@" + digest).string(), "docker.io/library/app@" + digest);
}

TEST(Reference, RefusesWhatCouldChangeAUrl) {
  for (const char* text : {"", "App", "a/../b", "a//b", "app:", "app:a?b", "app@sha256:1", "a.b:x/c", "a b", "app-"}) {
    EXPECT_FALSE(Reference::try_parse(text)) << text;
  }
}

}  // namespace
}  // namespace headroom
