#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/sources/directory/vital_paths.h"
#include "core/sources/toolchain/source.h"
#include "tests/support/inventories.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Toolchains : Sketch {
  Toolchains() { sources.push_back({&kToolchainKind, "toolchains"}); }

  void add(const std::string& folder, const std::string& name, Bytes size, std::uint64_t files) {
    items.push_back({{.kind = ItemKind::directory,
                      .id = folder,
                      .names = {folder, name},
                      .layers = {layer(size, files)},
                      .restore = Restore::rebuild},
                     1});
  }
};

TEST(Toolchains, OfTwoThatAreMissedAlikeTheOneWithFewerFilesGoes) {
  for (const bool android_has_more : {true, false}) {
    Toolchains host;
    host.add("/android", "android", gib(5), android_has_more ? 300'000 : 10'000);
    host.add("/swift", "swift", gib(5), android_has_more ? 10'000 : 300'000);
    EXPECT_THAT(host.removed_for(gib(4)), ElementsAre(android_has_more ? "/swift" : "/android"));
  }
}

TEST(Toolchains, OneThatJobsOftenUseGoesLastThoughItIsQuickToDelete) {
  Toolchains host;
  host.add("/gcloud", "gcloud", gib(5), 100);
  host.add("/dotnet", "dotnet", gib(5), 10'000);
  host.add("/android", "android", gib(5), 100'000);
  EXPECT_THAT(host.removed_for(gib(14)), ElementsAre("/android", "/dotnet", "/gcloud"));
}

TEST(Toolchains, NoneLiesInTheSystemAndTheManualNamesEach) {
  const std::string page = read_file(source_folder() / "docs/hosted.md").value();
  for (const Toolchain& toolchain : toolchains()) {
    EXPECT_NO_THROW(parse_scratch_pattern(std::string{toolchain.pattern}));
    EXPECT_THAT(page, HasSubstr(fmt::format("`{}`", toolchain.name)));
    EXPECT_THAT(page, HasSubstr(fmt::format("`{}`", toolchain.pattern)));
  }
}

}  // namespace
}  // namespace headroom::test
