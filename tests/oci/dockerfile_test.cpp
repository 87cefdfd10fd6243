#include "oci/dockerfile.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "oci/dockerignore.h"
#include "oci/expansion.h"

namespace headroom {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> outline(std::string_view text) {
  std::vector<std::string> lines;
  for (const Stage& stage : Dockerfile::parse(text, "Dockerfile").stages) {
    lines.push_back(std::to_string(stage.from.line) + " " + stage.base + " as " + stage.name);
    for (const Instruction& step : stage.instructions) {
      lines.push_back(std::to_string(step.line) + " " + step.keyword + " " + step.arguments);
    }
  }
  return lines;
}

std::string error_of(std::string_view text) {
  try {
    Dockerfile::parse(text, "Dockerfile");
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Dockerfile, JoinsContinuationsAcrossCommentsAndBlankLines) {
  EXPECT_THAT(outline("FROM a\nRUN one \\  \n# note\n\n  two\nRUN x\\\\\nUSER b"),
              ElementsAre("1 a as ", "2 RUN one   two", "6 RUN x\\\\", "7 USER b"));
}

TEST(Dockerfile, CrlfABomAndLowerCaseChangeNothing) {
  EXPECT_EQ(outline("\xef\xbb\xbf# escape=`\r\nfrom a as B\r\nrun x `\r\n y\r\n"),
            outline("# escape=`\nFROM a AS b\nRUN x `\n y\n"));
}

TEST(Dockerfile, DirectivesEndAtTheFirstOtherLine) {
  EXPECT_EQ(Dockerfile::parse("#!/bin/x\n# escape=`\nFROM a", "f").escape, '\\');
  EXPECT_EQ(Dockerfile::parse("#!/bin/x\n# Syntax = docker/dockerfile:1\nFROM a", "f").syntax, "docker/dockerfile:1");
  EXPECT_EQ(Dockerfile::parse("# note\n# escape=`\nFROM a", "f").escape, '\\');
}

TEST(Dockerfile, AFromInAHeredocIsText) {
  const std::string text =
      "FROM a\nRUN <<ONE cat - <<-'TWO'\nFROM b\nONE\n\tFROM c\n\tTWO\nRUN echo \"<<X\" $((1 << 2))";
  const Dockerfile file = Dockerfile::parse(text, "f");
  ASSERT_EQ(file.stages.size(), 1U);
  EXPECT_THAT(file.stages[0].instructions.at(0).heredocs, ElementsAre("FROM b\n", "FROM c\n"));
  EXPECT_EQ(file.stages[0].instructions.at(1).line, 7);
}

TEST(Dockerfile, ReadsFlagsAndLists) {
  const Instruction copy = Dockerfile::parse(R"(FROM a
COPY --link --from="b" ["x y", "/z"])",
                                             "f")
                               .stages[0]
                               .instructions.at(0);
  EXPECT_EQ(copy.flag("from"), "b");
  EXPECT_EQ(copy.flag("link"), "");
  EXPECT_THAT(copy.list.value(), ElementsAre("x y", "/z"));
}

TEST(Dockerfile, ATriggerKeepsItsHeredoc) {
  const Dockerfile file = Dockerfile::parse("FROM a\nONBUILD RUN <<END\nmake\nEND\nRUN b", "f");
  EXPECT_THAT(parse_trigger(file.stages.at(0).instructions.at(0).arguments).value().heredocs, ElementsAre("make\n"));
}

TEST(Dockerfile, ErrorsNameTheLine) {
  EXPECT_THAT(error_of("FROM a\n\nRUM x"), HasSubstr("line 3: RUM is not an instruction"));
  EXPECT_THAT(error_of("FROM a\nRUN <<EOF\nx"), HasSubstr("line 2: the heredoc EOF never ends"));
  EXPECT_THAT(error_of("ARG a\nRUN x"), HasSubstr("line 2: RUN stands before the first FROM"));
  EXPECT_THAT(error_of("FROM a b"), HasSubstr("line 1: FROM takes one or three"));
  EXPECT_THAT(error_of("#escape=`\n#escape=`\nFROM a"), HasSubstr("line 2: a second escape"));
  EXPECT_THAT(error_of("# only a comment"), HasSubstr("has no FROM"));
}

TEST(Expansion, KnowsEveryForm) {
  const Variables variables{{"V", "a.b.c"}, {"E", ""}};
  const std::map<std::string, std::string> forms{{"$V-${V}$U", "a.b.c-a.b.c"},   {"${E:-x}${E-y}${U-z}", "xz"},
                                                 {"${E:+x}${E+y}${U+z}", "y"},   {"${V:?}${E?}", "a.b.c"},
                                                 {"${V#*.} ${V##*.}", "b.c c"},  {"${V%.*} ${V%%.*}", "a.b a"},
                                                 {"${V/./-}", "a-b.c"},          {"${V//./}", "abc"},
                                                 {"${U:-${E:-${V%.?}}}", "a.b"}, {R"('$V'"$V"\$V$)", "$Va.b.c$V$"}};
  for (const auto& [word, expanded] : forms) EXPECT_EQ(expand(word, variables), expanded) << word;
}

TEST(Expansion, RefusesWhatBuildKitRefuses) {
  for (const char* word : {"${V:1:2}", "${V:=x}", "${V", "${}", "'x", "${U:?needed}", "${V/a}"}) {
    EXPECT_THROW(expand(word, {{"V", "v"}}), Error) << word;
  }
}

TEST(Dockerignore, PatternsAreAnchoredAndTheLastMatchWins) {
  const IgnoreRules rules =
      IgnoreRules::parse("# note\r\n*.log\r\n /build/ \r\n!build/keep\r\n**/node_modules\r\ndocs/**/*.png\r\n", "f");
  const auto ignores = [&](const Path& path) {
    IgnoreRules::Verdict verdict;
    Path so_far;
    for (const Path& name : path) verdict = rules.judge((so_far /= name).native(), verdict);
    return verdict.left_out;
  };
  for (const char* path :
       {"a.log", "build", "build/x/y", "node_modules/x", "a/b/node_modules", "docs/a.png", "docs/a/b.png"}) {
    EXPECT_TRUE(ignores(path)) << path;
  }
  for (const char* path : {"src/a.log", "build/keep/x", "src/build", "docs", "# note"}) {
    EXPECT_FALSE(ignores(path)) << path;
  }
  EXPECT_TRUE(rules.may_keep_below("build"));
  EXPECT_FALSE(rules.may_keep_below("node_modules"));
}

}  // namespace
}  // namespace headroom
