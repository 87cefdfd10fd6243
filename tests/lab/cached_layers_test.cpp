#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/docker_host.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

/// The figures of the one item whose name has `part`.
Json rank_of(const DockerHost& host, const std::string& part) {
  for (const std::string& name : names_in(host.headroom.json({"du"})["items"])) {
    if (name.find(part) != std::string::npos)
      return host.headroom.json({"why", name})["items"].elements().at(0)["rank"];
  }
  throw Error{ErrorKind::failed, "no item has " + part};
}

void expect_exported_step_to_leave_first_and_come_back(bool in_container) {
  const DockerHost host{{.store = DockerStore::containerd,
                         .size = gib(1),
                         .config = "min_age = 0\nballast = 0\n[cache]\ngrace = 0\n",
                         .state_on_disk = true}};
  if (in_container) host.docker.add_builder("fresh");
  ServedCache served{"anonymous_push = true", host.headroom.state()};
  const std::string base = host.publish("base", {busybox_layer()});
  const std::string cache = fmt::format("type=registry,ref={}/app:main", served.host());
  const auto build = [&](const std::string& name, std::vector<std::string> arguments) {
    const Scratch folder;
    put(folder / "app/Dockerfile",
        fmt::format("FROM {}\nRUN sleep 2 && head -c 8000000 /dev/urandom >/{}\n", base, name));
    arguments.insert(arguments.begin(),
                     {"buildx", "build", "--network=none", "--output", folder / "out", folder / "app"});
    if (in_container) arguments.emplace_back("--builder=fresh");
    host.docker.run(arguments);
    return Digest::of(read_file(folder / "out" / name, mib(8)).value());
  };
  build("only-here", {});
  const Digest result = build("exported", {"--cache-to", cache + ",mode=max"});

  const Json exported = rank_of(host, ">/exported");
  EXPECT_GT(exported["cached_bytes"].bytes(), mib(15));
  EXPECT_LT(exported["restore_seconds"].number(), 1);
  EXPECT_LT(rank_of(host, ">/only-here")["cached_bytes"].bytes(), mib(7));  // It may go together with the base.
  EXPECT_GE(rank_of(host, "app:main")["restore_seconds"].number(), 2);

  EXPECT_THAT(names_in(host.prune(mib(4))["removed"]), testing::ElementsAre(HasSubstr(">/exported")));
  EXPECT_EQ(build("exported", {"--cache-from", cache}), result);
  EXPECT_EQ(host.headroom.json({"cache", "stats"})["steps_not_rebuilt"].integer(), 1);
}

TEST(CachedLayersOnDocker, ExportedStepLeavesTheEngineFirstAndComesBackAsAHit) {
  expect_exported_step_to_leave_first_and_come_back(false);
}

TEST(CachedLayersOnDocker, ExportedStepLeavesAContainerBuilderFirstWithBuildkitd) {
  expect_exported_step_to_leave_first_and_come_back(true);
}

TEST(CachedLayersOnDocker, ClassicStoresImageIsKnownInTheMirrorByItsChain) {
  DockerHost host{{}};
  const std::string mirror = fmt::format("[[http.mirror]]\nregistry = '{}'\nprefix = 'up'\n", host.registry.host());
  ServedCache served{mirror, host.headroom.state()};
  host.headroom.configure(fmt::format("min_age = 0\n{}[http]\n{}", host.docker.source(), mirror));
  const std::string direct = host.pull("direct", {noise_layer(mib(4), 1)});
  host.publish("mirrored", {noise_layer(mib(4), 2)});
  host.docker.run({"pull", served.host() + "/up/mirrored:1"});
  EXPECT_GE(rank_of(host, served.host())["cached_bytes"].bytes(), mib(4));
  EXPECT_EQ(rank_of(host, direct)["cached_bytes"].bytes(), Bytes{});
}

}  // namespace
}  // namespace headroom::test
