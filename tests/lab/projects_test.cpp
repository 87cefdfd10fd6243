#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/parallel.h"
#include "core/host/configuration.h"
#include "core/sources/docker/source.h"
#include "tests/support/build_host.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ProjectsOnOneHost : public testing::TestWithParam<Builder> {};

INSTANTIATE_TEST_SUITE_P(Builders, ProjectsOnOneHost, testing::ValuesIn(kAllBuilders),
                         [](const auto& each) { return name_of(each.param); });

std::map<std::string, Json> projects_of(const Headroom& headroom) {
  std::map<std::string, Json> projects;
  for (const Json& project : headroom.json({"du", "--by", "project"})["projects"].elements())
    projects[project["name"].string()] = project;
  return projects;
}

// Three runners work at once, each for a project in turn. All build on one base, with steps that read the same.
TEST_P(ProjectsOnOneHost, EachHasWhatItsJobsMadeAlsoAfterThoseAreForgotten) {
  const int jobs =
      std::stoi(environment("HEADROOM_PROJECT_JOBS").value_or(GetParam() == Builder::classic ? "30" : "6"));
  BuildHost host{GetParam(), {.size = mb(3000), .in_memory = true}};
  host.agent.emplace(host.headroom);
  const std::array<std::string, 3> names{"acme/web", "acme/api", "labs/ml"};
  const std::array<Bytes, 3> sizes{mib(8), mib(12), mib(16)};
  const std::deque<GithubRunner> runners = four_runners(host, "100MB");
  parallel_for(3, 3, [&](std::size_t runner) {
    for (int round = 0; round < jobs / 3; ++round) {
      const std::size_t project = (runner + round) % 3;
      const Scratch context;
      const std::string steps = fmt::format("ARG JOB={}-{} SIZE={}\nRUN head -c $SIZE /dev/urandom >/data\n", runner,
                                            round, sizes.at(project).count);
      Invocation job = runners[runner].job(
          "build", host.build_script(context.path(), steps, host.push_as(fmt::format("app:{}-{}", runner, round))));
      job.environment["GITHUB_REPOSITORY"] = names.at(project);
      output_of(job);
    }
  });
  host.agent.reset();
  std::filesystem::remove(host.headroom.state() / "ledger.db");

  std::map<std::string, Json> projects = projects_of(host.headroom);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const double own = sizes.at(i).real() * static_cast<double>(host.copies()) * jobs / 3;
    const Json& project = projects[names.at(i)];
    EXPECT_NEAR(project["exclusive"].number(), own, 0.03 * own) << names.at(i);
    const double of_the_base = project["bytes"].number() - project["exclusive"].number();
    EXPECT_GT(of_the_base, static_cast<double>(file_size(busybox_path())) / 3) << names.at(i);
    RecordProperty(names.at(i), fmt::format("{:+.2f}%", 100 * (project["exclusive"].number() / own - 1)));
  }

  double divided = 0;
  for (const auto& [name, project] : projects) divided += project["bytes"].number();
  double owned = 0;
  for (const Json& filesystem : host.headroom.json({"status"})["filesystems"].elements()) {
    owned -= filesystem["shared"].number();
    for (const Json& owner : filesystem["owners"].elements()) owned += owner["bytes"].number();
  }
  EXPECT_NEAR(divided, owned, mib(1).real()) << "but for the index, which each scan writes to";

  std::vector<std::string> steps;
  for (const Json& item : host.headroom.json({"du", "--project", "acme/api"})["items"].elements()) {
    if (!item["instruction"].is_null()) steps.push_back(item["name"].string());
  }
  EXPECT_THAT(steps,
              AllOf(testing::SizeIs(jobs / 3), testing::Each("Dockerfile RUN head -c 12582912 /dev/urandom >/data")));
}

class ProjectsWithoutJobs : public testing::TestWithParam<DockerStore> {};

INSTANTIATE_TEST_SUITE_P(Stores, ProjectsWithoutJobs,
                         testing::Values(DockerStore::current_classic, DockerStore::current_containerd),
                         [](const auto& each) { return name_of(each.param); });

TEST_P(ProjectsWithoutJobs, GoByLabelOrRepositoryAndABuildOnABaseIsNoUseOfItsOtherImages) {
  DockerHost host{{.store = GetParam(), .filesystem = "ext4-in-memory"}};
  const std::string postgres = host.pull("postgres", {busybox_layer(), noise_layer(mib(4), 1)});
  host.docker.run({"run", "--rm", "--network=none", postgres, "true"});
  const std::string last_used = item_named(host.headroom.json({"du"}), postgres)["last_used"].string();
  ASSERT_TRUE(eventually([&] { return to_rfc3339(wall_time()) > last_used; }));

  const Scratch context;
  put(context / "docker/web.Dockerfile",
      fmt::format("FROM {0} AS other\nFROM {0} AS build\nRUN head -c 2000000 /dev/urandom >/app\n"
                  "LABEL org.opencontainers.image.source=https://github.com/acme/web\n",
                  host.publish("debian", {busybox_layer()})));
  const std::vector<std::string> build{"--file", context / "docker/web.Dockerfile", context.path()};
  host.headroom.json({"plan", build[0], build[1], build[2]});
  host.docker.run({"build", "--network=none", "--tag=web:1", build[0], build[1], build[2]});
  const Json du = host.headroom.json({"du"});
  EXPECT_EQ(item_named(du, postgres)["last_used"].string(), last_used);
  EXPECT_THAT(item_named(du, postgres)["projects"].strings(), ElementsAre("postgres"));
  EXPECT_THAT(item_named(du, "web:1")["projects"].strings(), ElementsAre("acme/web"));
  EXPECT_TRUE(item_named(du, "web:1")["project_is_guess"].boolean());
  EXPECT_THAT(names_in(du["items"]), Contains("web.Dockerfile [build] RUN head -c 2000000 /dev/urandom >/app"));
}

TEST(ProjectsOfContainers, AJobsContainerAndVolumeAreItsProjects) {
  const DockerHost host{{.filesystem = "ext4-in-memory"}};
  const std::string image = host.pull("base", {busybox_layer()});
  output_of(host.docker.aimed_here(host.headroom.invocation(
      {"run", "--project=acme/db", "--", "docker", "run", "--network=none", "--volume=data:/data", image, "sh", "-c",
       "head -c 20000000 /dev/urandom >/data/file; head -c 10000000 /dev/urandom >/file"})));
  std::filesystem::remove(host.headroom.state() / "ledger.db");
  EXPECT_NEAR(projects_of(host.headroom)["acme/db"]["bytes"].number(),
              30e6 + static_cast<double>(file_size(busybox_path())), 300e3);
}

TEST(RootlessDocker, OfAnotherUserIsBelievedOnlyAboutThatUsersSocketAndFolders) {
  constexpr uid_t kUser = 65534;
  const DockerHost host{{.filesystem = "ext4-in-memory"}};
  const std::string image = host.pull("app", {noise_layer(mib(1), 1)});
  const Scratch root;
  const Path runtime = root / "run/user" / std::to_string(kUser);
  create_directories(runtime.parent_path());
  create_directory_symlink(host.docker.folder(), runtime);
  const auto discovered = [&] { return discover_engines({root.path(), {{kUser}}}); };
  EXPECT_THAT(discovered(), IsEmpty());

  ASSERT_EQ(::chown(host.docker.socket().c_str(), kUser, kUser), 0);
  DockerSource source{discovered().at(0)};
  EXPECT_THAT([&] { source.survey(Purpose::decide); },
              testing::ThrowsMessage<Error>(HasSubstr("does not belong to user 65534")));
  ASSERT_EQ(::chown(host.docker.root().c_str(), kUser, kUser), 0);
  const Survey survey = source.survey(Purpose::decide);
  EXPECT_EQ(survey.problem, std::nullopt);

  ASSERT_EQ(::chown(host.docker.socket().c_str(), 0, 0), 0);
  EXPECT_THROW(source.remove(survey.listing.items.at(0)), Error);
  EXPECT_TRUE(host.has(image));
  ASSERT_EQ(::chown(host.docker.socket().c_str(), kUser, kUser), 0);
  EXPECT_EQ(source.remove(survey.listing.items.at(0)).left, std::nullopt);
  EXPECT_FALSE(host.has(image));
}

}  // namespace
}  // namespace headroom::test
