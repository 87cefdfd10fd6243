// Each state-VERSION.tar.gz is what make-state got from that release. None is ever changed or removed.

#include <gmock/gmock.h>

#include "base/text.h"
#include "core/host/configuration.h"
#include "oci/layout.h"
#include "store/state/index.h"
#include "tests/support/docker_host.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

class ReleasedState : public testing::TestWithParam<const char*> {
 protected:
  ReleasedState() {
    output_of({{"tar", "--extract", "--no-same-owner", "--directory", folder_.path(), "--file",
                source_folder() / "tests/compatibility" / (std::string{"state-"} + GetParam() + ".tar.gz")}});
  }

  Scratch folder_;
  const Headroom headroom_{"", folder_ / "state"};
};

TEST_P(ReleasedState, TheLedgerHasItsPinsJobsAndRemovals) {
  EXPECT_THAT(headroom_.json({"pin"})["pins"].strings(), ElementsAre("*/kept"));
  const Json job = headroom_.json({"report", "--job", "first", "--no-summary"})["jobs"].elements().at(0);
  EXPECT_EQ(job["predicted"].bytes(), mib(1));
  EXPECT_EQ(job["exit_code"].integer(), 0);
  EXPECT_THAT(headroom_.json({"why", "*/idle"})["removed"].elements(), SizeIs(1));
}

TEST_P(ReleasedState, TheIndexOpensWithoutBeingRebuilt) {
  Index index{headroom_.state() / "index.db"};
  EXPECT_THAT(index.measurements(), Not(IsEmpty()));
  EXPECT_THAT(index.timeline(), Not(IsEmpty()));
  EXPECT_THAT(index.history().uses, Not(IsEmpty()));
  EXPECT_THAT(index.listing("/tmp/headroom-fixture/work/*").value().items, Not(IsEmpty()));
  EXPECT_EQ(index.trouble(), std::nullopt);
}

TEST_P(ReleasedState, ItsItemsHaveNoProject) {
  const Json du = headroom_.json({"du"});
  ASSERT_THAT(du["items"].elements(), Not(IsEmpty()));
  for (const Json& item : du["items"].elements()) EXPECT_THAT(item["projects"].strings(), IsEmpty());
  const std::vector<Json> projects = headroom_.json({"du", "--by", "project"})["projects"].elements();
  ASSERT_THAT(projects, SizeIs(1));
  EXPECT_TRUE(projects.front()["name"].is_null());
}

TEST_P(ReleasedState, TheCacheGivesBackEveryLayer) {
  const Json stats = headroom_.json({"cache", "stats"});
  EXPECT_EQ(stats["deduplicated_blobs"].integer(), 3);
  headroom_.json({"cache", "verify"});
  const std::string layers = read_file(folder_ / "layers").value();
  for (const char* name : {"tar", "gzip", "rebuilt"})
    headroom_.json({"cache", "export", std::string{"app:"} + name, "oci:" + (folder_ / "out:").native() + name});
  for (const std::string_view line : split(layers, '\n')) {
    const Digest digest = Digest::parse(line).value();
    EXPECT_TRUE(digest.matches(read_file(folder_ / "out" / digest.blob_path()).value()));
  }
}

TEST_P(ReleasedState, ThePlannerRecallsItsBuilds) {
  const Headroom elsewhere;
  const std::string history = "--history=" + (folder_ / "history.json").native();
  for (Invocation plan : {headroom_.invocation({"plan"}), elsewhere.invocation({"plan", history})}) {
    plan.arguments.insert(plan.arguments.end(), {folder_ / "project", "--offline", "--free=1TB",
                                                 "--platform=linux/amd64", "--emulates=linux/amd64"});
    plan.environment["GITHUB_REPOSITORY"] = "team/app";
    EXPECT_THAT(output_of(plan), testing::HasSubstr("this build's history"));
  }
}

TEST_P(ReleasedState, ItsConfigurationIsRead) { EXPECT_THAT(load_config(folder_ / "config.toml").sources, SizeIs(6)); }

INSTANTIATE_TEST_SUITE_P(, ReleasedState, testing::Values("0.1.0"));

}  // namespace
}  // namespace headroom::test
