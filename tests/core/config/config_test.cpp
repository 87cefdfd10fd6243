
#include <gmock/gmock.h>

#include "base/error.h"
#include "core/host/configuration.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string refusal_of(std::string_view text) {
  try {
    parse_config(text, "c.toml");
  } catch (const Error& error) {
    EXPECT_EQ(error.exit_code(), ExitCode::usage);
    return error.describe();
  }
  return "accepted";
}

TEST(Config, HasTheDocumentedDefaults) {
  const Config config = parse_config("", "c.toml");
  EXPECT_TRUE(config.discover);
  EXPECT_EQ(config.min_age, 10min);
  EXPECT_EQ(config.ballast.of(gib(10)), mib(256));
  EXPECT_EQ(config.watermarks.low_of({{1000}, 1000}), (Space{{150}, 100}));
  EXPECT_EQ(config.watermarks.high_of({{1000}, 1000}), (Space{{250}, 150}));
}

TEST(Config, IsReadHoweverItWasSaved) {
  const Config config = parse_config(
      "\xef\xbb\xbfmin_age = '1 Hour'\r\nballast = 0\r\n[watermarks]\r\nlow = '2 gib'\r\n"
      "[[source]]\r\nkind = 'Docker'\r\nhost = 'unix:///run/d.sock'\r\n[[source]]\r\nkind = 'layout'\r\npath = "
      "'/caf\u00e9/*/'\r\n",
      "c.toml");
  EXPECT_EQ(config.min_age, 1h);
  EXPECT_EQ(config.ballast.of(gib(10)), Bytes{});
  EXPECT_EQ(config.watermarks.high_of({gib(4)}).bytes, gib(2));
  ASSERT_EQ(config.sources.size(), 2);
  EXPECT_EQ(config.sources[0].socket, "/run/d.sock");
  EXPECT_EQ(config.sources[1].path, "/caf\u00e9/*");
}

TEST(Config, MistakesNameTheLineTheCauseAndTheRemedy) {
  EXPECT_EQ(refusal_of("\nminage = '1m'"), "c.toml:2: minage: unknown key; did you mean min_age?");
  EXPECT_THAT(refusal_of("[watermarks]\nlow = '12 parsecs'"),
              HasSubstr("c.toml:2: low: \"12 parsecs\" is not a size; write it like"));
  EXPECT_THAT(refusal_of("[watermarks]\nlow = '80%'\nhigh = '60%'"), HasSubstr("low: more than high"));
  EXPECT_THAT(refusal_of("ballast = 15%"), HasSubstr("c.toml:1: not valid TOML"));
  EXPECT_THAT(refusal_of("min_age = 10"), HasSubstr("not a length of time"));
  EXPECT_THAT(refusal_of("[source]\nkind = 'docker'"), HasSubstr("[[source]]"));
  EXPECT_THAT(refusal_of("[[source]]\nkind = 'layout'"), HasSubstr("path: missing"));
  EXPECT_THAT(refusal_of("[[source]]\nkind = 'layout'\npath = 'cache/*'"), HasSubstr("not an absolute path"));
  EXPECT_THAT(refusal_of("[[source]]\nkind = 'docker'\nhost = 'tcp://127.0.0.1:2375'"),
              HasSubstr("not a local socket"));
}

TEST(Config, CacheOfBuildsHasNoLimitOfItsOwnUnlessOneIsGiven) {
  const auto limit_for = [](const std::string& lines) {
    return parse_config("[cache]\n" + lines, "c.toml").cache.limit.of(gib(100));
  };
  EXPECT_EQ(limit_for(""), gib(20));
  EXPECT_EQ(limit_for("builds = true"), gib(100));
  EXPECT_EQ(limit_for("builds = true\nlimit = '5GiB'"), gib(5));
}

}  // namespace
}  // namespace headroom
