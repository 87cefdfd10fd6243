#include "core/inventory/projects.h"

#include <gmock/gmock.h>

#include "core/host/configuration.h"
#include "core/inventory/accounts.h"
#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

struct Projects : testing::Test, Sketch {
  void add(const std::string& name, const std::string& project, std::vector<std::size_t> held, Duration idle = 24h) {
    image(name, std::move(held), idle);
    items.back().origin.projects = {project};
  }
  std::vector<ProjectUsage> sums() const { return sum_by_project(*this, find_portions(*this, Usage{*this})); }
};

auto has(const char* name, Bytes bytes, Bytes exclusive, Bytes guessed = {}) {
  return FieldsAre(name, bytes, exclusive, guessed, testing::_);
}

TEST_F(Projects, DivideWhatTheyShareAndAJobsWordCountsOverAGuess) {
  const std::size_t base = layer(mib(90));
  image("debian:12", {base, layer(mib(1))});
  items.back().origin.guessed_project = "debian";
  add("web:1", "acme/web", {base, layer(mib(30))});
  add("web:2", "acme/web", {base, layer(mib(20))});
  add("api:1", "acme/api", {base, layer(mib(10))});
  layers[layer(mib(7))].part_of = "database";
  part_origins[{0, "database"}].projects = {"acme/api"};
  layer(mib(3));
  EXPECT_THAT(sums(), ElementsAre(has("acme/web", mib(95), mib(50)), has("acme/api", mib(62), mib(17)),
                                  has("debian", mib(1), mib(1), mib(1)), has("", mib(3), mib(3))));
}

TEST_F(Projects, AddUpToTheOwnersToTheByteWhereFilesAreSharedInPlace) {
  const std::size_t base = layer(Bytes{1'000'001});
  for (const char* project : {"a", "b", "c"}) add(project, project, {base, layer(mib(2))});
  shares.push_back({{1, 2}, {mib(1)}});
  shares.push_back({{layer(mib(5)), layer(mib(5))}, {mib(4)}});
  shares.push_back({{3, layer(mib(1))}, {kib(333)}});
  filesystems[0].ballast = {mib(8)};
  const Account account = draw_accounts(*this).front();
  Bytes owned;
  for (const Account::Owner& owner : account.owners) owned += owner.size.bytes;
  Bytes divided;
  for (const ProjectUsage& project : sums()) divided += project.bytes;
  EXPECT_EQ(divided, owned - account.shared);
}

TEST_F(Projects, OneThatIsOverItsSharePaysFirstAndOnlyDownToIt) {
  for (const char* name : {"big:1", "big:2", "big:3", "big:4"}) add(name, "big", {layer(gib(10))}, 1h);
  for (const char* name : {"small:1", "small:2"}) add(name, "small", {layer(gib(10))}, 300h);
  EXPECT_THAT(removed_for(gib(10)), ElementsAre(HasSubstr("small")));

  project_shares = {{"big", {.percent = 25}}, {"small", {.percent = 25}}};
  EXPECT_THAT(removed_for(Bytes{}), ElementsAre()) << "a share is no limit while there is room";
  EXPECT_THAT(removed_for(gib(30)), ElementsAre(HasSubstr("big"), HasSubstr("big"), HasSubstr("small")));
  EXPECT_THAT(plan({{{gib(10)}}}).steps.at(0).reason, HasSubstr("big is over its share"));
  EXPECT_THAT(names_in(plan({{{gib(10)}}}, {.pins = {"big:*"}})), ElementsAre(HasSubstr("small")));

  image("debris", {layer(gib(10))}).restore = Restore::unneeded;
  EXPECT_THAT(removed_for(gib(10)), ElementsAre("debris"));
}

TEST(ProjectShares, ComeFromTheFirstTableThatMatchesAndBadOnesAreExplained) {
  const Config config = parse_config(
      "[[project]]\nname = 'Acme/ML'\nshare = '200GB'\n[[project]]\nname = 'acme/*'\nshare = '20%'\n", "file");
  EXPECT_EQ(config.share_of("acme/ml").value().absolute, 200'000'000'000U);
  EXPECT_EQ(config.share_of("acme/web").value().percent, 20);
  EXPECT_FALSE(config.share_of("other/web").has_value());
  EXPECT_THAT([] { parse_config("[[project]]\nname = 'a'\n", "file"); },
              testing::ThrowsMessage<Error>(HasSubstr("share")));
  EXPECT_THAT([] { parse_config("[[project]]\nshare = '1%'\n", "file"); },
              testing::ThrowsMessage<Error>(HasSubstr("name")));
}

}  // namespace
}  // namespace headroom::test
