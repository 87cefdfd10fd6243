#include "core/builds/references.h"

#include <gmock/gmock.h>

#include "core/builds/targets.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;

TEST(BuildTags, AreTheSameInEachCheckoutAndDifferBetweenBuilds) {
  const Scratch folder;
  for (const char* checkout : {"one", "two"}) put(folder / checkout / ".git/HEAD", "");
  const auto tag = [&](BuildSpec spec, const std::string& job = {}) {
    spec.context = folder / spec.context;
    if (!spec.dockerfile.empty()) spec.dockerfile = folder / spec.dockerfile;
    return BuildTag::of(spec, job).tag;
  };
  EXPECT_EQ(tag({.context = "one/web"}), tag({.context = "two/web", .dockerfile = "two/web/Dockerfile"}));
  std::set<std::string> seen;
  for (const std::string& each :
       {tag({.context = "one"}), tag({.context = "one/web"}),
        tag({.context = "one/web", .dockerfile = "one/Dockerfile"}), tag({.context = "one", .target = "test"}),
        tag({.context = "one", .platforms = {Platform::parse("linux/arm64")}}), tag({.name = "api", .context = "one"}),
        tag({.context = "one/" + std::string(200, 'a')}, std::string(200, ','))}) {
    EXPECT_TRUE(is_tag(each)) << each;
    EXPECT_TRUE(seen.insert(each).second) << each;
  }
  EXPECT_EQ(BuildTag::of({.context = "https://127.0.0.1:1/a.git#1234:web"}, "").tag,
            BuildTag::of({.context = "https://127.0.0.1:1/a.git#5678:web"}, "").tag);
}

TEST(CacheReferences, ABuildWithoutACacheOfItsOwnReadsThoseOfItsDockerfile) {
  const CacheGrant grant{.hosts = {"h:1"}, .filled = {{"own", {"a.x", "a.y"}}, {"main", {"a.y", "b.x"}}}};
  EXPECT_THAT((CacheReferences{grant, "h:1"}.imports({"a.", "a.x"})),
              ElementsAre("type=registry,ref=h:1/own:a.x", "type=registry,ref=h:1/main:a.y"));
  EXPECT_THAT((CacheReferences{grant, "bridge:1"}.imports({"b.", "b.x"})),
              ElementsAre("type=registry,registry.insecure=true,ref=bridge:1/main:b.x"));
}

TEST(CacheReferences, BakeGetsTheUsersCachesOnceAndFirst) {
  const CacheGrant grant{.hosts = {"h:1"}, .own = "own"};
  const BuildSpec app{.name = "app", .cache_to = {{{"type", "local"}, {"dest", "d"}}}};
  const auto command = EngineCommand::parse(
      {"docker", "buildx", "bake", "--set", "*.cache-to=type=local,dest=d", "--set", "*.args.A=b", "app"});
  EXPECT_THAT(bake_with_caches(command.value(), {app}, {grant, "h:1"}, ""),
              ElementsAre("docker", "buildx", "bake", "--set=*.args.A=b", "--set=app.cache-to=type=local,dest=d",
                          EndsWith("ref=h:1/own:" + BuildTag::of(app, "").tag), "--", "app"));
}

}  // namespace
}  // namespace headroom::test
