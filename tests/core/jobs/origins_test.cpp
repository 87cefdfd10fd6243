#include "core/jobs/origins.h"

#include <gmock/gmock.h>

#include "model/naming.h"
#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

struct Origins : testing::Test, Sketch {
  Lease job(const char* project, Duration from, std::optional<Duration> to, const char* image = "none") const {
    const TimePoint end = to ? time + *to : TimePoint::max();
    return {.admitted = time + from,
            .ended = to ? std::optional{end} : std::nullopt,
            .claims = {{image}, {image}, {}, {{time + from, end}}},
            .project = project};
  }

  ItemFacts& record(const std::string& description, Duration made) {
    return items.emplace_back(ItemFacts{{.kind = ItemKind::build_cache,
                                         .id = std::to_string(items.size()),
                                         .description = description,
                                         .last_used = time + made,
                                         .restore = Restore::rebuild,
                                         .arrived = time + made}});
  }

  /// As a new scan would find them.
  const Origin& first_after(const std::vector<Lease>& leases) {
    for (ItemFacts& item : items) item.origin = {};
    started = time + 1min;
    find_origins(*this, index, leases);
    return items.front().origin;
  }

  Index index{{}};
};

TEST_F(Origins, AnImageKeepsItsProjectsAfterTheirJobsAreForgottenAndUntilItGoes) {
  image("ghcr.io/team/app:1", {});
  EXPECT_THAT(first_after({}), FieldsAre(IsEmpty(), "team/app", "", "", ""));
  first_after({job("acme/web", 0s, 5s, "ghcr.io/team/app:1")});
  first_after({job("acme/api", 10s, 15s, "ghcr.io/team/app:1"), job("bystander", 10s, 15s)});
  EXPECT_THAT(first_after({}).projects, ElementsAre("acme/web", "acme/api"));
  items.front().id = "another";
  first_after({});
  EXPECT_FALSE(index.origins("engine").by_id.contains("ghcr.io/team/app:1"));
}

TEST_F(Origins, ASourceLabelCountsOverTheRepository) {
  image("postgres:16", {}).source_url = "https://github.com/docker-library/postgres.git#master:16";
  image("postgres:15", {});
  EXPECT_EQ(first_after({}).guessed_project, "docker-library/postgres");
  EXPECT_EQ(items.back().origin.guessed_project, "postgres");
}

TEST_F(Origins, ABuildsCacheBelongsToItsScopesProjectAsItsJobsWriteIt) {
  image("headroom-builds/github.com/acme/web/branch-main:app", {}, -2s).kind = ItemKind::cache_tag;
  EXPECT_THAT(first_after({job("bystander", 0s, 5s)}).projects, ElementsAre("acme/web"));
  EXPECT_THAT(first_after({job("bystander", 0s, 5s), job("Acme/Web", 9s, 10s)}).projects, ElementsAre("Acme/Web"));
  EXPECT_THAT(first_after({}).projects, ElementsAre("Acme/Web"));
}

TEST_F(Origins, ADoubtBetweenJobsIsNotRememberedWhileOneOfThemRuns) {
  record("mount / from exec /bin/sh -c make", 2s);
  EXPECT_THAT(first_after({job("a", 0s, 5s), job("b", 1s, {})}).projects, ElementsAre("a", "b"));
  EXPECT_THAT(first_after({}).projects, IsEmpty());
  EXPECT_EQ(items.front().name(), "RUN make");
}

TEST_F(Origins, BuildsAtTheSameTimeEachGetTheirOwnRecords) {
  record("mount / from exec /bin/sh -c make $TARGET", 3s + 10ms);
  record("mount / from exec /bin/sh -c npm ci", 3s);
  record("[docs 2/2] COPY . .", 7s);
  const std::vector<PastBuild> builds{
      {time + 1s, time + 20s, "Dockerfile", {}, {"api:1"}, {{"build", "RUN make all", time + 3s, time + 9s}}},
      {time + 1s,
       time + 30s,
       "web/Dockerfile",
       "git@example.com:acme/web.git",
       {},
       {{"", "RUN npm ci", time + 2s, time + 6s}, {"docs", "COPY . .", time + 6s, time + 8s}}}};
  match_builds(*this, builds, {job("acme/api", 0s, 21s, "api:1"), job("acme/web", 0s, 31s), job("other", 500ms, 40s)},
               {items.data(), &items[1], &items[2]});
  give_titles(*this);
  EXPECT_THAT(items[0].origin.projects, ElementsAre("acme/api"));
  EXPECT_EQ(items[0].name(), "Dockerfile [build] RUN make all");
  EXPECT_THAT(items[1].origin.projects, ElementsAre("acme/web"));
  EXPECT_EQ(items[1].name(), "web/Dockerfile RUN npm ci");
  EXPECT_EQ(items[2].name(), "web/Dockerfile [docs] COPY . .");
}

TEST(StepNames, GiveTheStageAndTheInstruction) {
  const auto parts = [](const char* name) { return step_named(name).stage + "|" + step_named(name).instruction; };
  EXPECT_EQ(parts("[2/3] RUN a [b] c"), "|RUN a [b] c");
  EXPECT_EQ(parts("[build  2/12] RUN make"), "build|RUN make");
  EXPECT_EQ(parts("[linux/amd64->arm64 build 2/3] COPY . ."), "build|COPY . .");
  EXPECT_EQ(parts("[linux/arm64 2/3] COPY . ."), "|COPY . .");
  EXPECT_EQ(parts("[internal] load build context"), "|");
  EXPECT_EQ(parts("exporting to image"), "|");
}

TEST(RepositoryUrls, NameTheSameProjectInEveryForm) {
  for (const char* url :
       {"https://github.com/acme/web", "https://github.com/acme/web.git/", "git@github.com:acme/web.git",
        "ssh://git@example.com:2222/acme/web.git", "https://user:secret@example.com/acme/web.git#main",
        "github.com/acme/web", "https://github.com/acme/web/tree/main/docker"})
    EXPECT_EQ(project_at(url), "acme/web") << url;
  for (const char* text : {"", "web", "https://example.com", "https://user:secret@example.com"})
    EXPECT_EQ(project_at(text), "") << text;
}

}  // namespace
}  // namespace headroom::test
