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

constexpr const char* kPool = R"(runner = [{name = "x86", platform = "linux/amd64", free = "10GB"},
                                           {name = "arm", platform = "linux/arm64", free = "10GB"}])";

constexpr const char* kBakeFile = R"(
variable "REGISTRY" {}
target "base" {
  dockerfile-inline = "FROM scratch\nCOPY pool.toml /\n"
  platforms = ["linux/amd64", "linux/arm64"]
}
target "app" {
  contexts = {base = "target:base"}
  platforms = ["linux/amd64"]
  tags = ["${REGISTRY}/app:1"]
  labels = {from = "file"}
  secret = ["id=first,env=FIRST"]
  cache-to = ["type=registry,ref=${REGISTRY}/app:cache"]
}
)";

constexpr const char* kDockerfile = R"(FROM --platform=$BUILDPLATFORM {}/busybox:1 AS check
ARG tags FROM_JOB
RUN --mount=type=secret,id=first --mount=type=secret,id=second \
    test "$(cat /run/secrets/first /run/secrets/second) $tags $FROM_JOB" = "12 kept yes" && \
    grep "10.0.0.1.db" /etc/hosts >/checked
FROM base
COPY --from=check /checked /
)";

TEST(BakeJobs, KeepEveryFlagAndListOnCurrentDockerWithBuildkitd) {
  const LabRegistry registry;
  const LabDocker docker{DockerStore::current_containerd, {}};
  docker.add_builder("ci");
  push(make_image({busybox_layer()}), registry.host() + "/busybox:1");
  const Project project;
  project.write("pool.toml", kPool);
  project.write("docker-bake.hcl", kBakeFile);
  project.write("Dockerfile", fmt::format(fmt::runtime(kDockerfile), registry.host()));
  const auto in_job = [&](Invocation invocation) {
    invocation.environment.insert(
        {{"REGISTRY", registry.host()}, {"FIRST", "1"}, {"SECOND", "2"}, {"FROM_JOB", "yes"}});
    invocation.folder = project.path();
    ProcessResult result = run_process(docker.aimed_here(invocation));
    EXPECT_EQ(result.exit_code, 0) << invocation.arguments.back() << "\n" << result.err;
    return result;
  };

  const ProcessResult planned =
      in_job(project.invocation({"plan",
                                 "--bake=docker-bake.hcl",
                                 "--target=app",
                                 "--runners=pool.toml",
                                 "--format=github",
                                 "--json",
                                 "--builder=ci",
                                 "--set=app.push=true",
                                 "--set=app.platform+=linux/arm64",
                                 fmt::format("--set=app.tags+={}/app:2", registry.host()),
                                 fmt::format("--set=app.cache-to+=type=registry,ref={}/app:more", registry.host()),
                                 "--set=app.args.tags=kept",
                                 "--build-arg=FROM_JOB",
                                 "--label=note=a, \"b\"",
                                 "--annotation=index:made=here",
                                 "--secret=id=second,env=SECOND",
                                 "--add-host=db:10.0.0.1",
                                 "--provenance=mode=max",
                                 "--pull",
                                 "--no-cache"}));
  const Json outputs = Json::parse(planned.out, "the outputs");
  const std::vector<Json> jobs = outputs["matrix"]["include"].elements();
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_THAT(in_job({{"sh", "-c", jobs[0]["command"].string()}}).err,
              AllOf(HasSubstr("[base "), Not(HasSubstr("arm64"))));
  in_job({{"sh", "-c", jobs[1]["command"].string()}});

  const std::string app = fmt::format("docker://{}/app", registry.host());
  const auto ask = [&](std::vector<std::string> words) {
    words.insert(words.begin() + 1, "--tls-verify=false");
    return Json::parse(registry.run(words), "the answer");
  };
  EXPECT_THAT(
      ask({"list-tags", app})["Tags"].strings(),
      testing::UnorderedElementsAre("cache-app--amd64", "cache-app--arm64", "more-app--amd64", "more-app--arm64"));
  const std::string merge = outputs["merges"]["include"].elements().at(0)["command"].string();
  in_job({{"sh", "-c", shell_line(project.invocation({}).arguments) + merge.substr(merge.find(' '))}});
  const Json index = ask({"inspect", "--raw", app + ":2"});
  EXPECT_EQ(index["annotations"].dump(), R"({"made":"here"})");
  EXPECT_EQ(index["manifests"].elements().size(), 4U);
  EXPECT_EQ(ask({"inspect", app + ":1"})["Labels"].dump(), R"({"from":"file","note":"a, \"b\""})");
}

TEST(BakeJobs, GiveBuildxTheRightsAndListsThatWereAskedForOnCurrentDocker) {
  const LabDocker docker{DockerStore::current_containerd, {}};
  const Project project;
  project.write("Dockerfile", "FROM scratch\nCOPY Dockerfile /\n");
  output_of({{"openssl", "genrsa", "-out", project.path() / "key"}});
  project.write("bake.json", R"({"target": {"app": {"secret": ["id=old,env=A"], "ssh": ["old=key"],
                                                    "cache-to": ["type=local,dest=cache"]}}})");
  const Invocation plan =
      project.invocation({"plan", "--bake=bake.json", "--target=app", "--free=1GB", "--format=github", "--json",
                          "--ssh=new=key", "--set=app.secrets=id=instead,env=B", "--secret=id=added,env=C",
                          "--set=app.cache-to=", "--allow=security.insecure", "--attest=type=sbom", "--label=empty",
                          "--add-host=db=::1,db=10.0.0.1"});
  std::string command = Json::parse(output_of(docker.aimed_here(plan)), "the outputs")["matrix"]["include"]
                            .elements()
                            .at(0)["command"]
                            .string();
  command.insert(command.find(" --file"), " --print");
  const Json target = Json::parse(output_of(docker.aimed_here({{"sh", "-c", command}, {}, project.path()})),
                                  "the targets")["target"]["app"];
  const auto ids = [&](const char* list) {
    std::set<std::string> found;
    for (const Json& each : target[list].elements()) found.insert(each["id"].string());
    return found;
  };
  EXPECT_THAT(ids("secret"), ElementsAre("added", "instead"));
  EXPECT_THAT(ids("ssh"), ElementsAre("new", "old"));
  EXPECT_THAT(target["cache-to"].dump(), Not(HasSubstr("local")));
  EXPECT_THAT(target["entitlements"].strings(), ElementsAre("security.insecure"));
  EXPECT_EQ(target["attest"].dump(), R"([{"type":"sbom"}])");
  EXPECT_EQ(target["labels"].dump(), R"({"empty":""})");
  EXPECT_EQ(target["extra-hosts"]["db"].string(), "::1,10.0.0.1");
  EXPECT_THAT(command, HasSubstr("--allow=security.insecure"));
}

TEST(GitlabJobs, MakeTheirBuilderInADockerServiceOnCurrentDocker) {
  const LabDocker docker{DockerStore::current_containerd, {}};
  const Scratch folder;
  const auto shell = [&](const std::string& script) {
    return docker.aimed_here({{"sh", "-ec", script}, {}, folder.path()});
  };
  output_of(shell(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
      "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem; cp cert.pem ca.pem; echo {} >daemon.json"));
  const Process service{shell(
      "exec dockerd --config-file daemon.json --data-root $PWD/data --exec-root /run/service --pidfile $PWD/pid "
      "--containerd $CONTAINERD_ADDRESS --containerd-namespace service --containerd-plugins-namespace service-plugins "
      "--bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --host tcp://127.0.0.1:2376 "
      "--tlsverify --tlscacert ca.pem --tlscert cert.pem --tlskey key.pem")};
  // As the entry point of Docker's image sets them.
  const std::string variables = "export DOCKER_HOST=tcp://127.0.0.1:2376 DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=$PWD\n";
  ASSERT_TRUE(eventually([&] { return run_process(shell(variables + "docker version")).exit_code == 0; }))
      << service.err();

  const Project project;
  project.write("Dockerfile", "FROM scratch\nCOPY Dockerfile /\n");
  const auto before_build = [&](const std::string& builder) {
    const std::string pipeline = project.run({"plan", "--free=1GB", "--format=gitlab", "--builder=" + builder}).out;
    std::vector<std::string> script =
        Json::parse(pipeline, "the pipeline")["build-default--" + Platform::native().architecture]["script"].strings();
    script.back() = "docker buildx inspect " + builder;
    return join(script, "\n");
  };
  for (int job = 0; job < 2; ++job) {
    EXPECT_THAT(output_of(shell(variables + before_build("secure"))),
                AllOf(HasSubstr("docker-container"), HasSubstr("headroom-tls"), Not(HasSubstr("Error"))));
  }
  EXPECT_THAT(output_of(shell(before_build("plain"))), HasSubstr(docker.socket()));
}

TEST(GitlabJobs, GetHeadroomFromAReleaseOnlyWithTheRightChecksum) {
  const Scratch release;
  const std::string tarball = fmt::format("headroom-9-linux-{}.tar.gz", Platform::native().architecture);
  put(release / "top/bin/headroom", "#!/bin/sh\necho released\n");
  put(release / "headroom-9-linux-other.tar.gz", "");
  const std::string pack = "chmod +x top/bin/*; tar -czf $0 top; sha256sum *.tar.gz >SHA256SUMS";
  output_of({{"sh", "-ec", pack, tarball}, {}, release.path()});
  const Process server{{{busybox_path(), "httpd", "-f", "-p", "127.0.0.1:8090", "-h", release.path()}}};

  // Docker's image has BusyBox's tools.
  const Scratch tools;
  output_of({{busybox_path(), "--install", "-s", tools.path()}});
  const std::string defaults = read_file(source_folder() / "examples/pipelines/gitlab-defaults.yml").value();
  const Invocation job{
      {tools / "sh", "-ec", defaults.substr(defaults.find("- |\n") + 4) + "headroom"},
      {{"HEADROOM_RELEASE", "http://127.0.0.1:8090"}, {"PATH", tools.path()}, {"TMPDIR", tools.path()}}};
  EXPECT_TRUE(eventually([&] { return run_process(job).out.ends_with("released\n"); }, std::chrono::seconds{20}));
  output_of({{"sh", "-ec", "touch top/more; tar -czf $0 top", tarball}, {}, release.path()});
  const ProcessResult changed = run_process(job);
  EXPECT_NE(changed.exit_code, 0);
  EXPECT_THAT(changed.out, AllOf(HasSubstr("FAILED"), Not(HasSubstr("released"))));
}

}  // namespace
}  // namespace headroom::test
