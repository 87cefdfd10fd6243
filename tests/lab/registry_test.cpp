#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include "base/text.h"
#include "tests/support/docker_host.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// The real agent, where anyone pulls, `main` pushes anywhere and `pr` under pr/.
class ServingAgent : public testing::Test {
 protected:
  /// So that what follows is served from recipes. The agent would get there itself, but slowly on a busy machine.
  void deduplicate() const {
    headroom_.json({"cache", "gc"});
    const Json stats = headroom_.json({"cache", "stats"});
    ASSERT_EQ(stats["pending_blobs"].integer(), 0);
    ASSERT_GT(stats["deduplicated_blobs"].integer(), 0);
  }

  void log_in(const LabDaemon& client, const std::string& user) const {
    Invocation login = client.invocation({"login", "--username", user, "--password-stdin", host_});
    login.input = user + "-secret";
    login.environment["REGISTRY_AUTH_FILE"] = client.folder() / ".docker/config.json";
    output_of(login);
  }

  Scratch scratch_;
  LoopFilesystem disk_{"ext4", gib(1)};
  std::string host_ = free_address();
  std::string config_ = fmt::format("ballast = 0\n[watermarks]\nlow = 0\nhigh = 0\n[http]\nlisten = \"{}\"", host_) +
                        user_table(scratch_.path(), "main") + user_table(scratch_.path(), "pr") +
                        "push_prefix = \"pr/\"\n";
  Headroom headroom_{config_};
  RunningAgent agent_{headroom_};
  Image image_ = make_image({busybox_layer(), make_layer({{"greeting", "hello\n"}})});
  std::string name_ = host_ + "/team/app:1";
};

class DockerClient : public ServingAgent, public testing::WithParamInterface<DockerStore> {};

TEST_P(DockerClient, PushesWithinItsRightsAndPullsWithoutAny) {
  const LabRegistry origin;
  const LabDocker docker{GetParam(), disk_.path()};
  const std::string original = push(image_, origin.host() + "/app:1");
  docker.run({"pull", original});
  docker.run({"tag", original, name_});
  EXPECT_NE(docker.try_run({"push", name_}).exit_code, 0);
  log_in(docker, "pr");
  EXPECT_NE(docker.try_run({"push", name_}).exit_code, 0);
  EXPECT_EQ(headroom_.json({"cache", "stats"})["blobs"].integer(), 0);
  log_in(docker, "main");
  docker.run({"push", name_});

  deduplicate();
  docker.run({"logout", host_});
  docker.run({"rmi", original, name_});
  EXPECT_EQ(docker.run({"run", "--rm", "--network=none", name_, "cat", "/greeting"}), "hello\n");
}

INSTANTIATE_TEST_SUITE_P(Stores, DockerClient, testing::ValuesIn(kAllStores),
                         [](const auto& instance) { return name_of(instance.param); });

TEST_F(ServingAgent, PodmanPushesAndPulls) {
  const LabRegistry origin;
  const LabPodman podman{disk_ / "podman"};
  const std::string original = push(image_, origin.host() + "/app:1");
  podman.run({"pull", original});
  podman.run({"push", "--creds", "main:main-secret", original, name_});
  deduplicate();
  podman.run({"rmi", "--all"});
  EXPECT_EQ(podman.run({"run", "--rm", name_, "cat", "/greeting"}), "hello\n");
}

TEST_F(ServingAgent, CopiesAnIndexInAndOutWithCrane) {
  const Image index = make_index({image_, make_image({busybox_layer()}, Platform::parse("linux/s390x"))});
  write_layout(scratch_ / "in", index);
  const auto crane = [&](const Words& arguments) {
    return output_of({Words{"crane"} + arguments, {{"DOCKER_CONFIG", scratch_ / "client"}}});
  };
  crane({"auth", "login", host_, "--username", "main", "--password", "main-secret"});
  crane({"push", scratch_ / "in", name_});
  deduplicate();
  crane({"copy", name_, host_ + "/copy:1"});
  crane({"pull", "--format", "oci", host_ + "/copy:1", scratch_ / "out"});
  for (const Blob& blob : index.blobs) {
    EXPECT_TRUE(read_file(scratch_ / "out" / blob.descriptor.digest.blob_path()) == *blob.content);
  }
  EXPECT_EQ(crane({"catalog", host_}), "copy\nteam/app\n");
}

TEST_F(ServingAgent, DeduplicatesAtTheLowestPriorityAndServesAtTheUsualOne) {
  write_layout(scratch_ / "in", image_);
  output_of({{"skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", "--dest-creds=main:main-secret",
              "oci:" + (scratch_ / "in").native(), "docker://" + name_}});
  const auto done = [&] { return headroom_.json({"cache", "stats"})["deduplicated_blobs"].integer() > 0; };
  ASSERT_TRUE(eventually(done, std::chrono::minutes{4}));
  const pid_t pid = agent_.process().pid();
  std::vector<int> priorities;
  for (const Path& thread : std::filesystem::directory_iterator{fmt::format("/proc/{}/task", pid)}) {
    priorities.push_back(::getpriority(PRIO_PROCESS, std::stoi(thread.filename())));
  }
  EXPECT_THAT(priorities, testing::Contains(19));
  EXPECT_EQ(::getpriority(PRIO_PROCESS, pid), ::getpriority(PRIO_PROCESS, 0));
}

TEST(ServedCacheOverItsLimit, LosesItsOldestTagsAfterAPush) {
  const std::string host = free_address();
  const Headroom headroom{
      fmt::format("ballast = 0\nmin_age = 0\n[cache]\nlimit = \"8MiB\"\ngrace = \"3s\"\n[http]\nlisten = "
                  "\"{}\"\nanonymous_push = true",
                  host)};
  const RunningAgent agent{headroom};
  for (int i = 1; i <= 2; ++i) push(make_image({noise_layer(mib(5), i)}), fmt::format("{}/app:{}", host, i));
  // Trimming follows deduplication, which runs at the lowest priority.
  const auto removed = [&] { return agent.log().find("removed app:1 from the cache") != std::string::npos; };
  ASSERT_TRUE(eventually(removed, std::chrono::minutes{4})) << agent.log();
  EXPECT_TRUE(send({.url = "http://" + host + "/v2/app/manifests/2"}).ok());
}

/// Each step writes random bytes, so two builds agree only on those that came from a cache.
class FreshBuilder : public ServingAgent {
 protected:
  FreshBuilder() {
    const std::string base = push(make_image({busybox_layer()}), origin_.host() + "/base:1");
    put(context_ / "Dockerfile", fmt::format(R"(FROM {0} AS tools
RUN head -c 32 /dev/urandom > /first && cp /bin/busybox /tool
FROM {0}
COPY --from=tools /first /tool /
RUN head -c 32 /dev/urandom > /second
RUN head -c 32 /dev/urandom > /third && cat /first /second /third > /all
)",
                                             base));
  }

  /// The cache flags that `plan` prints for a client of `engine`.
  Words planned_flags(const LabDaemon& engine, const Words& arguments) const {
    const Invocation plan = headroom_.invocation(Words{"--json", "plan", "--offline", context_} + arguments);
    const Json cache = Json::parse(output_of(engine.aimed_here(plan)), "the plan")["cache"];
    EXPECT_THAT(join(cache["notes"].strings(), "\n"), testing::Not(HasSubstr("loopback")));
    return cache["flags"].strings();
  }

  /// `build` makes a new engine in the folder that it is given, and returns the file /all.
  void expect_cached(const std::function<std::string(const Path&)>& build) const {
    const std::string first = build(disk_ / "first");
    ASSERT_EQ(first.size(), 96U);
    deduplicate();
    EXPECT_TRUE(build(disk_ / "second") == first);
  }

  std::string build_with_buildx(const LabDocker& docker, const Words& builder, const Path& data) const {
    log_in(docker, "main");
    docker.run(Words{"buildx", "build", "--network=none", "--output", data / "out", context_} + builder +
               planned_flags(docker, builder));
    return read_file(data / "out/all").value();
  }

  LabRegistry origin_;
  Path context_ = scratch_ / "app";
};

TEST_F(FreshBuilder, OnDockersContainerdStoreGetsEveryStep) {
  expect_cached([&](const Path& data) { return build_with_buildx({DockerStore::containerd, data}, {}, data); });
}

TEST_F(FreshBuilder, InAContainerGetsEveryStepWithBuildkitd) {
  expect_cached([&](const Path& data) {
    const LabDocker docker{DockerStore::containerd, data};
    docker.add_builder("fresh");
    return build_with_buildx(docker, {"--builder", "fresh"}, data);
  });
}

TEST_F(FreshBuilder, OnDockersClassicStoreGetsEveryStep) {
  expect_cached([&](const Path& data) {
    const LabDocker docker{DockerStore::classic, data};
    log_in(docker, "main");
    const Words flags = planned_flags(docker, {"--engine", "classic"});
    Invocation build = docker.invocation(Words{"build", "--network=none", context_} + flags);
    build.environment["DOCKER_BUILDKIT"] = "1";
    output_of(build);
    docker.run({"push", flags.back()});
    return docker.run({"run", "--rm", "--network=none", flags.back(), "cat", "/all"});
  });
}

TEST_F(FreshBuilder, OfPodmanGetsEveryStep) {
  expect_cached([&](const Path& data) {
    const LabPodman podman{data};
    log_in(podman, "main");
    podman.run(Words{"build", "--network=none", "--tag", "localhost/app", context_} +
               planned_flags(podman, {"--engine", "podman"}));
    return podman.run({"run", "--rm", "localhost/app", "cat", "/all"});
  });
}

TEST(RegistryOverTls, SkopeoCopiesAnImageInAndOutUnchanged) {
  const Scratch scratch;
  ServedCache served{"anonymous_pull = false\n" + tls_keys(scratch.path()) + user_table(scratch.path(), "main")};
  put(scratch / "trusted/ca.crt", read_file(scratch / "tls.crt").value());
  const Image image = make_image({busybox_layer()});
  write_layout(scratch / "in", image);
  const std::string remote = "docker://" + served.host() + "/app:1";
  const Words copy{"skopeo",          "--insecure-policy", "copy", "--src-cert-dir", scratch / "trusted",
                   "--dest-cert-dir", scratch / "trusted"};
  output_of({copy + Words{"--dest-creds=main:main-secret", "oci:" + (scratch / "in").native(), remote}});
  while (served.cache().deduplicate_next({})) {
  }
  ASSERT_EQ(served.cache().stats().deduplicated, 1U);

  const Words back{remote, "oci:" + (scratch / "out").native()};
  EXPECT_THAT(run_process({copy + back}).err, HasSubstr("credentials"));
  output_of({copy + Words{"--src-creds=main:main-secret"} + back});
  for (const Blob& blob : image.blobs) {
    EXPECT_TRUE(read_file(scratch / "out" / blob.descriptor.digest.blob_path()) == *blob.content);
  }
}

TEST(MirrorOfARealRegistry, DockerPullsThroughItAlsoOnceTheUpstreamIsDown) {
  const LoopFilesystem disk{"ext4", mib(128)};
  const LabRegistry upstream;
  push(make_index({make_image({busybox_layer()}), make_image({}, Platform::parse("linux/s390x"))}),
       upstream.host() + "/base:1");
  ServedCache served{fmt::format("[[http.mirror]]\nregistry = \"{}\"\nprefix = \"upstream\"", upstream.host())};
  const LabDocker docker{DockerStore::classic, disk.path()};
  const std::string name = served.host() + "/upstream/base:1";
  docker.run({"pull", name});
  docker.run({"rmi", name});

  upstream.stop();
  while (served.cache().deduplicate_next({})) {
  }
  EXPECT_EQ(served.cache().collect().blobs, 0U);
  EXPECT_EQ(docker.run({"run", "--rm", "--network=none", name, "seq", "1"}), "1\n");
}

TEST(RegistryOnAFullDisk, RefusesABlobAndGivesItsSpaceBack) {
  const LoopFilesystem disk{"ext4", mib(64)};
  ServedCache served{"anonymous_push = true", disk.path()};
  ASSERT_EQ(served.post_blob("app", "small").status, 201);
  const Bytes before = disk.used().bytes;
  const std::string large = noise(mib(70), 1);

  EXPECT_EQ(served.post_blob("app", large).status, 507);
  const std::string upload = served.send("POST", "/v2/app/blobs/uploads/").header("location");
  ASSERT_EQ(served.send("PATCH", upload, large.substr(0, mib(4).count)).status, 202);
  EXPECT_THAT(served.send("PATCH", upload, large).body, HasSubstr("disk is full"));
  EXPECT_EQ(outcome(served.get(upload)), "404 BLOB_UPLOAD_UNKNOWN");

  EXPECT_EQ(disk.used().bytes, before);
  EXPECT_EQ(served.get("/v2/app/blobs/" + Digest::of("small").string()).body, "small");
  EXPECT_EQ(served.post_blob("app", "another").status, 201);
}

}  // namespace
}  // namespace headroom::test
