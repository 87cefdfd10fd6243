#include <gmock/gmock.h>

#include "base/text.h"
#include "core/jobs/budget.h"
#include "tests/support/planning.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

/// As Notepad and PowerShell save ASCII text, and without the last line's end.
std::vector<std::string> saved_forms(const std::string& clean) {
  const std::string crlf = replaced(clean, "\n", "\r\n");
  std::string utf16 = "\xff\xfe";
  for (const char c : crlf) utf16 += {c, '\0'};
  return {crlf, "\xef\xbb\xbf" + crlf, utf16, std::string{trim(clean)}};
}

/// A build with each kind of file that `plan` reads, in a folder whose name has a space and an accent.
class SavedFiles : public testing::Test {
 protected:
  SavedFiles() {
    for (const auto& [name, text] : clean) project.write(name, text);
    project.write("café noir/app", noise(kib(100), 1));
    project.write("café noir/big.log", noise(mib(1), 2));
  }

  ProcessResult plan() const {
    return project.run({"plan", "--json", "--offline", "--bake=bake.json", "--runners=pool.toml", "--history=h.json"});
  }

  std::map<std::string, std::string> clean{
      {"café noir/Dockerfile", "FROM scratch\nCOPY . \\\n  /app\n"},
      {"café noir/.dockerignore", "Dockerfile\n.dockerignore\n*.log\n"},
      {"bake.json", R"({"target": {"app": {"context": "caf\u00e9 noir", "platforms": ["linux/arm64"]}}})"
                    "\n"},
      {"pool.toml", "[[runner]]\nname = 'arm'\nplatform = 'linux/arm64'\nfree = '2GB'\n"},
      {"h.json", "{\"schema\": 1,\n\"history\": []}\n"},
  };
  Project project;
};

TEST_F(SavedFiles, GiveTheSamePlanHoweverAnEditorSavedThem) {
  const ProcessResult expected = plan();
  ASSERT_EQ(expected.exit_code, 0) << expected.err;
  for (const auto& [name, text] : clean) {
    for (const std::string& saved : saved_forms(text)) {
      project.write(name, saved);
      EXPECT_EQ(plan().out, expected.out) << name << ": " << printable(saved);
    }
  }
  project.write("pool.toml", "[[runner]]\nname = 'arm'\nplatform = ' Linux/AArch64'\nfree = '2 gb '\n");
  project.write("bake.json", replaced(clean["bake.json"], "linux/arm64", "Linux/ARM64/v8"));
  project.write("h.json", R"({"schema": 1.0, "history": []})");
  EXPECT_EQ(plan().out, expected.out);
}

TEST_F(SavedFiles, WhatAnEditorDoesNotShowIsNamed) {
  const auto refusal = [&](const std::string& name, std::string_view from, std::string_view to) {
    project.write(name, replaced(clean[name], from, to));
    const ProcessResult result = plan();
    project.write(name, clean[name]);
    EXPECT_EQ(result.exit_code, 2) << name;
    return result.err;
  };
  for (const char* name : {"café noir/Dockerfile", "café noir/.dockerignore", "pool.toml"}) {
    EXPECT_THAT(refusal(name, "\n", "\r"), HasSubstr("CR alone"));
  }
  EXPECT_THAT(refusal("pool.toml", "free ", "free\u00a0"), HasSubstr("no-break space"));
  EXPECT_THAT(refusal("pool.toml", "'arm'", R"("a\u0000rm")"), HasSubstr("NUL"));
  EXPECT_THAT(refusal("bake.json", clean["bake.json"], ""), HasSubstr("it is empty"));
  EXPECT_THAT(refusal("bake.json", "{\"target", "// app\n{\"target"), HasSubstr("not valid JSON"));
}

TEST_F(SavedFiles, TracesAndBudgetsAreReadHoweverTheyWereSaved) {
  const std::string trace = read_file(source_folder() / "examples/trace.jsonl").value();
  const auto replay = [&](const std::string& text) {
    return project.run({"replay", project.write("trace", text)}).out;
  };
  const std::string expected = replay(trace);
  ASSERT_THAT(expected, HasSubstr("6 jobs"));
  for (const std::string& saved : saved_forms(trace)) EXPECT_EQ(replay(saved), expected);
  EXPECT_EQ(replay(replaced(replaced(trace, "\n", "\r"), "build-cache", "Build-Cache")), expected);

  for (const std::string& saved : saved_forms("[budget]\nimage_size = ['Linux/ARM64 = 2 mib']\n")) {
    const Budgets::ImageLimit limit = parse_budgets(saved, "budget").image_size.at(0);
    EXPECT_EQ(limit.platform, kArm64);
    EXPECT_EQ(limit.size, mib(2));
  }
}

TEST_F(SavedFiles, PathWhoseAccentIsEncodedOtherwiseGetsAWarning) {
  const Headroom headroom{path_source("layout", project.path() / "cafe\u0301 noir/*")};
  EXPECT_THAT(headroom.run({"status"}).err, HasSubstr("accents"));
}

}  // namespace
}  // namespace headroom::test
