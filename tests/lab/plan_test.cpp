#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/docker_host.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

ProcessResult buildx(const LabDocker& docker, const Project& project, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"buildx", "build", "--network=none", project.path()});
  return docker.try_run(arguments);
}

TEST(PlanOnARealEngine, WhatItCallsSplitFillsTheDiskAndItsHalvesDoNot) {
  DockerHost host{{.store = DockerStore::containerd, .size = mib(160)}};
  const Project project{host.docker.source()};
  const auto use_base = [&](Bytes size) {
    const std::string base =
        push(two_platform_image(size), fmt::format("{}/base:{}", host.registry.host(), size.count));
    project.write("Dockerfile", fmt::format("FROM {}\nCOPY file /\n", base));
  };
  const auto empty_the_engine = [&] {
    host.docker.stop();
    for (const Path& root : {host.docker.root(), host.docker.containerd_root()}) std::filesystem::remove_all(root);
    host.docker.start();
  };
  project.write("file", noise(mib(2), 1));
  use_base(host.disk.available().bytes.scaled(0.3));

  const Json plan = project.plan({kBothPlatforms});
  ASSERT_EQ(plan["verdict"].string(), "split") << reasons_of(plan);
  ASSERT_EQ(plan["jobs"].elements().size(), 2U);
  EXPECT_THAT(buildx(host.docker, project, {kBothPlatforms}).err, HasSubstr("no space left on device"));
  for (const Json& job : plan["jobs"].elements()) {
    empty_the_engine();
    const Bytes before = host.disk.used().bytes;
    const ProcessResult half = buildx(host.docker, project, {"--platform", job["platforms"].strings().at(0)});
    EXPECT_EQ(half.exit_code, 0) << half.err;
    EXPECT_LE(host.disk.used().bytes - before, job["peak"]["high"].bytes());
  }

  empty_the_engine();
  use_base(host.disk.available().bytes.scaled(0.19));
  const Json smaller = project.plan({kBothPlatforms});
  ASSERT_EQ(smaller["verdict"].string(), "fits") << reasons_of(smaller);
  const Bytes before = host.disk.used().bytes;
  EXPECT_EQ(buildx(host.docker, project, {kBothPlatforms}).exit_code, 0);
  EXPECT_NEAR((host.disk.used().bytes - before).real() / smaller["peak"]["expected"].number(), 1, 0.03);
}

TEST(PlanOnARealEngine, NamesTheShortOneOfTwoFilesystems) {
  const LoopFilesystem large{"ext4", gib(2)};
  const LoopFilesystem small{"ext4", mib(40)};
  const LabDocker docker{DockerStore::containerd, large.path(), small / "containerd"};
  FakeRegistry registry;
  const std::string image = registry.add("large:1", make_image({registry.huge_layer(mib(24), false)}));

  const Json plan = Project{docker.source()}.plan({"--image", image});
  EXPECT_EQ(plan["verdict"].string(), "impossible");
  EXPECT_THAT(reasons_of(plan),
              AllOf(HasSubstr("needed on " + small.path().native()), Not(HasSubstr(large.path().native()))));
  // Snapshots and blobs are two folders on the small one, and either alone would fit.
  std::vector<double> on_small;
  for (const Json& disk : plan["filesystems"].elements()) {
    if (disk["mount"].string() == small.path()) on_small.push_back(peak_of(disk));
  }
  EXPECT_THAT(on_small, ElementsAre(testing::DoubleNear(48, 1)));
}

class PlanOnEachStore : public testing::TestWithParam<DockerStore> {};

TEST_P(PlanOnEachStore, CountsOnWhatTheEngineHasAndPrunesAroundIt) {
  DockerHost host{{.store = GetParam(), .size = mib(200)}};
  const Project project{"min_age = 0\n" + host.docker.source()};
  const std::string base = host.pull("base", {busybox_layer(), noise_layer(mib(10), 1)});
  const auto write = [&](const std::string& last) {
    project.write(
        "Dockerfile",
        fmt::format("FROM {}\nWORKDIR /app\nCOPY file .\nRUN head -c 6291456 /dev/urandom >made {}\n", base, last));
  };
  project.write("file", noise(mib(3), 2));
  write("");
  Invocation build = host.docker.invocation({"build", "--network=none", "-t", "app", project.path()});
  build.environment["DOCKER_BUILDKIT"] = "1";
  output_of(build);
  EXPECT_LT(peak_of(project.plan({})), 0.5) << project.run({"plan"}).out;

  write("&& true");
  const Json changed = project.plan({});
  EXPECT_THAT(changed["builds"].elements().at(0)["steps"].elements().back()["source"].string(),
              HasSubstr("the builder's cache"));
  host.docker.run({"tag", "app", "earlier"});  // Or the engine drops the first image, and part of the growth with it.
  const Bytes before = host.disk.used().bytes;
  output_of(build);
  EXPECT_NEAR((host.disk.used().bytes - before).real() / mib(1).real(), peak_of(changed), 1);

  const std::string idle = host.pull("idle", {plain_layer("idle", 60, mib(1))});
  const std::size_t too_many = (host.disk.available().bytes + mib(10)).count / mib(1).count;
  const std::string wanted =
      host.publish("wanted", {busybox_layer(), noise_layer(mib(10), 1), plain_layer("wanted", too_many, mib(1))});
  const Json plan = project.plan({"--image", wanted});
  ASSERT_EQ(plan["verdict"].string(), "prune") << reasons_of(plan);
  EXPECT_THAT(names_in(plan["prune"]), testing::Contains(idle));
  host.docker.run({"rmi", idle});
  host.docker.run({"pull", wanted});
}

INSTANTIATE_TEST_SUITE_P(, PlanOnEachStore, testing::ValuesIn(kAllStores),
                         [](const auto& instance) { return name_of(instance.param); });

/// Runs a generated job's script as its CI system would, with the program on PATH.
void run_script(const std::vector<std::string>& lines, const Project& project, const LabDocker& docker) {
  const std::string headroom =
      fmt::format("headroom() {{ {} \"$@\"; }}\n", join(project.invocation({}).arguments, " "));
  output_of(docker.aimed_here({.arguments = {"bash", "-ec", headroom + join(lines, "\n")},
                               .folder = project.path(),
                               .timeout = std::chrono::minutes{5}}));
}

void expect_both_platforms_pull(const LabDocker& docker, const std::string& tag) {
  for (const std::string architecture : {"amd64", "arm64"}) {
    const std::string platform = "--platform=linux/" + architecture;
    docker.run({"pull", platform, tag});
    const std::string container{trim(docker.run({"create", platform, tag, "none"}))};
    EXPECT_THAT(docker.run({"cp", container + ":/architecture", "-"}), HasSubstr("made for " + architecture));
  }
}

class SplitPipeline : public testing::Test {
 protected:
  SplitPipeline() {
    const std::string base = push(two_platform_image(mib(20)), registry_.host() + "/base:1");
    project_.write("Dockerfile", fmt::format("FROM {}\nARG TARGETARCH\nCOPY $TARGETARCH /architecture\n", base));
    for (const std::string name : {"amd64", "arm64"}) project_.write(name, "made for " + name);
  }

  /// Gives `action` an engine of its own, on a disk with only 60 MiB to spare once `prepare` has run.
  static void on_small_runner(const std::function<void(const LabDocker&)>& prepare,
                              const std::function<void(const LabDocker&)>& action) {
    const LoopFilesystem disk{"ext4", mib(400)};
    const LabDocker docker{DockerStore::containerd, disk.path()};
    prepare(docker);
    output_of({{"fallocate", "-l", std::to_string((disk.available().bytes - mib(60)).count), disk / "filler"}});
    action(docker);
  }

  LabRegistry registry_;
  Project project_;
  std::string tag_ = registry_.host() + "/app:1";
};

TEST_F(SplitPipeline, PartsFromSmallRunnersMergeIntoOneImage) {
  const Json plan = project_.plan({kBothPlatforms, "-t", tag_, "--push", "--free=60MiB", "--format=github"});
  ASSERT_EQ(plan["verdict"].string(), "split");
  // The engine's own builder pushes only by tag; the digest in its metadata is the same.
  for (const Json& job : plan["matrix"]["include"].elements()) {
    on_small_runner(
        [](const LabDocker&) {},
        [&](const LabDocker& docker) {
          run_script({"mkdir -p digests",
                      fmt::format("docker buildx build --platform {} --file {} --metadata-file {} --push -t {}-{} {}",
                                  job["platforms"].string(), job["file"].string(), job["digest-file"].string(), tag_,
                                  job["id"].string(), job["context"].string())},
                     project_, docker);
        });
  }
  const LabDocker docker{DockerStore::containerd, {}};
  run_script({plan["merges"]["include"].elements().at(0)["command"].string()}, project_, docker);
  expect_both_platforms_pull(docker, tag_);
}

TEST_F(SplitPipeline, ABakeFilesJobsRunAsTheyAreWrittenWithBuildkitd) {
  const LabRegistry second;
  project_.write("docker-bake.hcl", fmt::format("target \"default\" {{\n  platforms = [\"linux/amd64\", "
                                                "\"linux/arm64\"]\n  tags = [\"{}\", \"{}/copy:1\"]\n}}\n",
                                                tag_, second.host()));
  const LabDocker docker{DockerStore::containerd, {}};
  const Json pipeline = Json::parse(
      output_of(docker.aimed_here(
          project_.invocation({"plan", "--bake=docker-bake.hcl", "--push", "--free=60MiB", "--format=gitlab"}))),
      "the pipeline");
  const std::vector<std::string> parts = pipeline["merge-app"]["needs"].strings();
  ASSERT_EQ(parts.size(), 2U);
  for (const std::string& part : parts) {
    on_small_runner([](const LabDocker& runner) { runner.add_builder("headroom"); },
                    [&](const LabDocker& runner) { run_script(pipeline[part]["script"].strings(), project_, runner); });
  }
  run_script(pipeline["merge-app"]["script"].strings(), project_, docker);
  expect_both_platforms_pull(docker, second.host() + "/copy:1");
  EXPECT_THAT(docker.run({"buildx", "imagetools", "inspect", "--raw", tag_}), HasSubstr("attestation-manifest"));
}

TEST(PrivateRegistry, NeedsItsAuthorityAndALogin) {
  const LabRegistry plain;
  const Scratch folder;
  const std::string host = "127.0.0.1:4443";
  output_of(
      {.arguments = {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                     "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "ca.crt"},
       .folder = folder.path()});
  put(folder / "users",
      "me:$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW\n");  // The password is "secret".
  put(folder / "config.yml",
      fmt::format("version: 0.1\nstorage: {{inmemory: {{}}}}\nauth: {{htpasswd: {{realm: test, path: users}}}}\n"
                  "http: {{addr: '{}', tls: {{certificate: ca.crt, key: key}}}}\n",
                  host));
  const Process server{
      plain.aimed_here({.arguments = {"docker-registry", "serve", "config.yml"}, .folder = folder.path()})};
  ASSERT_TRUE(eventually([&] { return server.err().find("listening on") != std::string::npos; })) << server.err();

  const std::string source = push(two_platform_image(mib(1)), plain.host() + "/app:1");
  const std::vector<std::string> copy{"merge", "-t", host + "/app:1", kBothPlatforms, source};
  EXPECT_THAT(Project{}.run(copy).err, HasSubstr("certificate"));
  const Project trusting{fmt::format("[[registry]]\nhost = '{}'\nca = '{}/ca.crt'\n", host, folder.path().native())};
  EXPECT_THAT(trusting.run(copy).err, HasSubstr("docker login " + host));

  const Project project;
  const Path settings = project.invocation({}).environment["DOCKER_CONFIG"];
  put(settings / "certs.d" / host / "ca.crt", read_file(folder / "ca.crt").value());
  put(settings / "config.json", fmt::format(R"({{"auths": {{"{}": {{"auth": "bWU6c2VjcmV0"}}}}}})", host));
  output_of(project.invocation(copy));
  EXPECT_NEAR(peak_of(project.plan({"--free=1GB", kBothPlatforms, "--image", host + "/app:1"})), 4, 0.5);
}

TEST(Merge, ChecksEverythingBeforeATagMovesAndCopiesBetweenRegistries) {
  const LabRegistry first;
  const LabRegistry second;
  const Project project;
  const std::string tag = first.host() + "/app:1";
  const auto published = [&](const std::string& reference) {
    return first.run({"inspect", "--tls-verify=false", "--raw", "docker://" + reference});
  };
  const Image amd64 = make_image({noise_layer(mib(3), 1)}, kAmd64);
  Image attestation = make_image({make_layer({{"statement", "{}"}})}, Platform::of("unknown", "unknown"));
  attestation.descriptor.annotations = {{"vnd.docker.reference.type", "attestation-manifest"},
                                        {"vnd.docker.reference.digest", amd64.descriptor.digest.string()}};
  const Image attested = make_index({amd64, attestation});
  push(attested, tag);
  const std::string arm64 = push(make_image({noise_layer(mib(3), 2)}, kArm64), first.host() + "/parts:arm64");
  const std::string other = push(make_image({noise_layer(kib(3), 3)}, kArm64), first.host() + "/parts:other");
  project.write("digests/amd64.json",
                fmt::format(R"({{"containerimage.digest": "{}"}})", attested.descriptor.digest.string()));

  const std::string before = published(tag);
  EXPECT_THAT(project.run({"merge", "-t", tag, kBothPlatforms, "digests"}).err, HasSubstr("linux/arm64 is missing"));
  EXPECT_THAT(project.run({"merge", "-t", tag, kBothPlatforms, "digests", arm64, other}).err,
              HasSubstr("linux/arm64 is doubled"));
  EXPECT_EQ(project.run({"merge", "-t", tag, "-t", FakeRegistry{}.host() + "/gone:1", kBothPlatforms, "digests", arm64})
                .exit_code,
            1);
  EXPECT_EQ(project.run({"merge", "-t", tag, kBothPlatforms, "digests", arm64, "--dry-run"}).exit_code, 0);
  EXPECT_EQ(published(tag), before);

  const std::string copy = second.host() + "/team/copy:2";
  output_of(project.invocation({"merge", "-t", tag, "-t", copy, kBothPlatforms, arm64, "digests/amd64.json", arm64}));
  const Manifest index = Manifest::parse(published(copy), "the index");
  ASSERT_EQ(index.manifests.size(), 3U);
  EXPECT_EQ(index.manifests[1].platform, kArm64);
  EXPECT_EQ(index.manifests[2].annotations, attestation.descriptor.annotations);
  EXPECT_EQ(published(tag), published(copy));
  for (const std::string& reference : {tag, copy}) {
    const Scratch layout;
    first.run({"--insecure-policy", "copy", "--all", "--src-tls-verify=false", "docker://" + reference,
               "oci:" + layout.path().native()});
  }
}

}  // namespace
}  // namespace headroom::test
