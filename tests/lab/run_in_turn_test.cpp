// `run` on builds that fit only one platform at a time, and on the commands of Compose.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/docker_host.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

class RunOnCurrentDocker : public testing::Test {
 protected:
  /// Both platforms have the same static busybox, so each runs here.
  void use_base(Bytes size, const std::string& steps = {}) const {
    std::vector<Image> images;
    for (const Platform& platform : {kAmd64, kArm64})
      images.push_back(
          make_image({busybox_layer(), plain_layer(platform.architecture, 12, {size.count / 12})}, platform));
    put(context / "Dockerfile", fmt::format("FROM {}\nARG TARGETARCH\nCOPY $TARGETARCH /greeting\n{}",
                                            push(make_index(images), host.registry.host() + "/base:1"), steps));
    for (const char* name : {"amd64", "arm64"}) put(context / name, fmt::format("hello from {}\n", name));
  }

  void leave(Bytes room) const {
    put(host.disk / "other", std::string((host.disk.available().bytes - room).count, 'x'));
  }

  Invocation invocation(const Words& words) const {
    Invocation invocation = host.docker.aimed_here(host.headroom.invocation(words));
    invocation.folder = context.path();
    invocation.timeout = std::chrono::minutes{3};
    return invocation;
  }

  /// The log of a plain `headroom run -- docker WORDS`, which must succeed.
  std::string run(Words words) const {
    words.insert(words.begin(), {"run", "--", "docker"});
    const ProcessResult result = run_process(invocation(words));
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return result.err;
  }

  /// Expects both platforms under the tag, and returns its digest.
  std::string published(const std::string& tag) const {
    const std::string index = host.registry.run({"inspect", "--raw", "--tls-verify=false", "docker://" + tag});
    EXPECT_THAT(index, AllOf(HasSubstr("\"amd64\""), HasSubstr("\"arm64\"")));
    return Digest::of(index).string();
  }

  Json read_json(const std::string& name) const { return Json::parse(read_file(context / name).value(), name); }
  Words build() const { return {"buildx", "build", "--network=none", kBothPlatforms, "-t", image, "--push", "."}; }

  DockerHost host{{.store = DockerStore::current_containerd, .config = ""}};
  Scratch context;
  std::string image = host.registry.host() + "/app:1";
};

TEST_F(RunOnCurrentDocker, BuildsInTurnWhatIsSplitAndLeavesTheSameFiles) {
  use_base(mib(120));
  host.docker.run({"tag", host.pull("older", {busybox_layer()}), image});
  leave(mib(200));
  Words words = build();
  words.insert(words.end(), {"--metadata-file=metadata.json", "--iidfile", "id"});
  EXPECT_THAT(run(words),
              AllOf(HasSubstr("the plan says split"), HasSubstr("(2 of 2)"), Not(HasSubstr("no space left"))));
  EXPECT_EQ(read_file(context / "id"), published(image));
  EXPECT_EQ(read_json("metadata.json")["containerimage.descriptor"]["digest"].string(), published(image));
  EXPECT_NE(read_json("metadata.json")["buildx.build.ref"].string(), "");
  EXPECT_FALSE(host.has(image)) << "the older image would run in place of the new one";
}

TEST_F(RunOnCurrentDocker, BuildsABakeFileInTurnWithBuildkitd) {
  host.docker.add_builder("boxed");
  use_base(mib(120));
  leave(mib(200));
  put(context / "docker-bake.hcl", fmt::format(R"(group "default" {{ targets = ["app", "tool"] }}
target "app" {{
  platforms = ["linux/amd64", "linux/arm64"]
  tags = ["{0}/app:1", "{0}/app:latest"]
}}
target "tool" {{
  inherits = ["app"]
  contexts = {{ app = "target:app" }}
  dockerfile-inline = "FROM app\nCOPY amd64 /tool"
  tags = ["{0}/tool:1"]
}})",
                                               host.registry.host()));
  EXPECT_THAT(run({"buildx", "bake", "--builder=boxed", "--push", "--metadata-file", "metadata.json"}),
              AllOf(HasSubstr("(4 of 4)"), Not(HasSubstr("no space left"))));
  EXPECT_EQ(read_json("metadata.json")["app"]["containerimage.digest"].string(),
            published(host.registry.host() + "/app:latest"));
  EXPECT_EQ(read_json("metadata.json")["tool"]["containerimage.digest"].string(),
            published(host.registry.host() + "/tool:1"));
}

TEST_F(RunOnCurrentDocker, BuildsInTurnWithCompose) {
  use_base(mib(120));
  leave(mib(200));
  put(context / "compose.yaml",
      fmt::format("services:\n  app:\n    image: {}\n    build:\n      platforms: [linux/amd64, linux/arm64]\n"
                  "      network: host\n      secrets: [name]\nsecrets: {{name: {{file: {}}}}}\n",
                  image, put(host.disk / "secret", "x").native()));
  EXPECT_THAT(run({"compose", "build", "--push"}), AllOf(HasSubstr("(2 of 2)"), Not(HasSubstr("no space left"))));
  published(image);
}

TEST_F(RunOnCurrentDocker, PublishesNothingInADryRunWithCompose) {
  use_base(mib(120));
  leave(mib(200));
  put(context / "compose.yaml",
      fmt::format("services:\n  app:\n    image: {}\n    build:\n      platforms: [linux/amd64, linux/arm64]\n",
                  image));
  run({"compose", "--dry-run", "build", "--push"});
  run({"compose", "build", "--push", "--print"});
  run({"buildx", "bake", "--push", "--print"});
  EXPECT_NE(host.registry.try_run({"inspect", "--raw", "--tls-verify=false", "docker://" + image}).exit_code, 0);
}

TEST_F(RunOnCurrentDocker, PublishesInTurnWhatTheWholeBuildWould) {
  use_base(mib(1));
  const auto in_turn = [&](Words words) {
    words.insert(words.begin(), {"run", "--serial", "--", "docker", "buildx"});
    return output_of(invocation(words));
  };
  const auto manifest_of = [&](const std::string& tag) {
    return host.registry.run({"inspect", "--raw", "--tls-verify=false", "docker://" + tag});
  };
  const std::string printed = in_turn({"build", "-q", kBothPlatforms, "-t", image, "--push", "--provenance=false",
                                       "--annotation=index,manifest[linux/amd64]:a=whole",
                                       "--annotation=manifest-descriptor[linux/arm64]:b=part", "."});
  EXPECT_EQ(printed, published(image) + "\n");
  EXPECT_THAT(manifest_of(image), AllOf(HasSubstr("whole"), HasSubstr("part")));

  put(context / "docker-bake.hcl", fmt::format(R"(target "lone" {{ tags = ["{0}-lone"] }}
target "base" {{ platforms = ["linux/amd64", "linux/arm64"] }}
target "cross" {{
  inherits = ["base"]
  contexts = {{ base = "target:base" }}
  dockerfile-inline = "FROM --platform=$BUILDPLATFORM base\nRUN grep amd64 /greeting\nFROM base\nCOPY --from=0 /greeting /native"
  network = "none"
  annotations = ["index:a=baked"]
  tags = ["{0}-cross"]
}})",
                                               image));
  in_turn({"bake", "--push", "--provenance=false", "lone", "cross"});
  EXPECT_THAT(manifest_of(image + "-lone"), HasSubstr("layers"));
  EXPECT_THAT(manifest_of(image + "-cross"), AllOf(HasSubstr("baked"), HasSubstr("arm64")));
}

TEST_F(RunOnCurrentDocker, RetriesInTurnABuildThatDiesOfAFullDisk) {
  // The plan takes `ldconfig` to write little, and the stages for each platform run natively.
  use_base(mib(12));
  put(context / "Dockerfile",
      fmt::format("FROM --platform=$BUILDPLATFORM {}/base:1 AS work\nARG TARGETARCH\nCOPY fill /bin/ldconfig\n"
                  "RUN ldconfig $TARGETARCH\nFROM scratch\nCOPY --from=work /small /\n",
                  host.registry.host()));
  put(context / "fill", "#!/bin/sh\nset -e\necho $1 >/small\nhead -c 136000000 /dev/zero >/large\n");
  std::filesystem::permissions(context / "fill", std::filesystem::perms::all);
  leave(mib(220));
  EXPECT_THAT(run(build()),
              AllOf(Not(HasSubstr("the plan says split")), HasSubstr("filled up"), HasSubstr("(2 of 2)")));
  published(image);
}

TEST_F(RunOnCurrentDocker, SaysWhatWasMeasuredWhereThatDisprovesThePlan) {
  use_base(mib(12));
  put(context / "Dockerfile", fmt::format("FROM --platform=$BUILDPLATFORM {}/base:1\nARG TARGETARCH\n"
                                          "RUN head -c 300000000 /dev/zero >/large-$TARGETARCH\n",
                                          host.registry.host()));
  leave(mib(250));
  const ProcessResult result = run_process(invocation(
      {"run", "--", "docker", "buildx", "build", "--network=none", kBothPlatforms, "--output=type=cacheonly", "."}));
  EXPECT_NE(result.exit_code, 0);
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("pushes nothing"), HasSubstr("where the plan expected"), Not(HasSubstr("fitted alone"))));
}

TEST_F(RunOnCurrentDocker, FindsAnEmulatorThatNoMountShowsAndBuildsInTurnUnderIt) {
  const RunningAgent agent{host.headroom};
  use_base(mib(120), "RUN true\n");
  leave(mib(200));
  // In namespaces of its own, with the emulator registered at another place than the usual one.
  const std::string script = R"(mount -t binfmt_misc none "$0" &&
    echo ':arm:M::\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00::/bin/true:F' >"$0/register" && exec "$@")";
  const Scratch place;
  const auto with_emulator = [&](Invocation command) {
    command.arguments.insert(command.arguments.begin(),
                             {"unshare", "--map-root-user", "--mount", "bash", "-c", script, place.path()});
    return run_process(command);
  };
  const Invocation plan = invocation({"plan", kBothPlatforms, "--push", "-t", image});
  EXPECT_THAT(run_process(plan).out, HasSubstr("no emulator runs linux/arm64"));
  EXPECT_THAT(with_emulator(plan).out, AllOf(HasSubstr("Verdict: split"), Not(HasSubstr("no emulator"))));
  Words words = build();
  words.insert(words.begin(), {"run", "--", "docker"});
  const ProcessResult result = with_emulator(invocation(words));
  EXPECT_EQ(result.exit_code, 0) << result.err;
  published(image);
}

TEST_F(RunOnCurrentDocker, PlansPullsAndUpsEachUnderItsOwnNameWithCompose) {
  const std::string tool = host.publish("tool", {plain_layer("tool", 4, mib(10))});
  const std::string database = host.publish("database", {busybox_layer(), plain_layer("database", 6, mib(10))});
  put(context / "Dockerfile", fmt::format("FROM {}\nCOPY data /\n", database));
  put(context / "data", std::string(mib(20).count, 'x'));
  put(context / "ci.yaml",
      fmt::format("name: shop\nservices:\n  database: {{image: {}, network_mode: none, command: 'true'}}\n"
                  "  app: {{build: ., network_mode: none, command: 'true', depends_on: [database]}}\n",
                  database));
  for (const auto& [words, job, size] :
       {std::tuple{Words{"pull", "-q", tool}, "pull " + host.registry.host() + "/tool", 40},
        {{"compose", "-f", "ci.yaml", "pull"}, "compose pull shop", 62},
        {{"compose", "-f", "ci.yaml", "up", "app"}, "compose up shop: app", 60}}) {
    EXPECT_THAT(run(words), HasSubstr("(planned)"));
    const Json record = host.headroom.json({"report"})["jobs"].elements().at(0);
    EXPECT_EQ(record["job"].string(), job);
    EXPECT_NEAR(record["peak"].number(), mib(size).real(), mib(4).real()) << job;
    EXPECT_NEAR(record["predicted"].number(), mib(size).real(), mib(size).real() / 4) << job;
  }
}

TEST_F(RunOnCurrentDocker, PlansCountStagesThatAreNotCachedAndWhatDocker28AlwaysUnpacks) {
  put(context / "Dockerfile", "FROM scratch AS One\nCOPY data /\n");
  put(context / "data", std::string(mib(20).count, 'x'));
  const auto peak_with = [&](const std::string& flag) {
    return peak_of(Json::parse(output_of(invocation({"plan", "--json", "-t", image, flag})), "the plan"));
  };
  const std::string only_pushed = "--output=type=image,push=true,unpack=false";
  const double planned = peak_with(only_pushed);
  const Bytes before = host.disk.used().bytes;
  host.docker.run({"buildx", "build", "-t", image, only_pushed, context.path()});
  EXPECT_NEAR((host.disk.used().bytes - before).real() / mib(1).real(), planned, 1);
  EXPECT_NEAR(peak_with("--no-cache-filter=two"), 0, 1);
  EXPECT_NEAR(peak_with("--no-cache-filter=two,one"), 40, 1);
}

TEST(PlanOnANativeSnapshotter, CountsEachLayerWithAllBelowItWithBuildkitd) {
  const LoopFilesystem disk{"ext4", mib(400)};
  const LabRegistry registry;
  const LabBuildkit builder{disk / "buildkit"};
  builder.stop();
  std::filesystem::remove_all(builder.root());
  put(builder.folder() / "buildkitd.toml", "[worker.oci]\nsnapshotter = 'native'\n");
  builder.start();
  const Project project{builder.source()};
  const Image base = make_image({busybox_layer(), plain_layer("a", 2, mib(10)), plain_layer("b", 1, mib(10))});
  project.write("Dockerfile", fmt::format("FROM {}\nCOPY data /data\nRUN chown -R 1 /data\nRUN true\n",
                                          push(base, registry.host() + "/base:1")));
  project.write("data/file", std::string(mib(10).count, 'x'));
  const double planned = peak_of(project.plan({}));
  const Bytes before = disk.used().bytes;
  builder.run({"build", "--frontend=dockerfile.v0", "--local=context=" + project.path().native(),
               "--local=dockerfile=" + project.path().native()});
  EXPECT_GT(planned, 180);
  EXPECT_NEAR((disk.used().bytes - before).real() / mib(1).real() / planned, 1, 0.03);
}

}  // namespace
}  // namespace headroom::test
