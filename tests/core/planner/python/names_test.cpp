#include <gmock/gmock.h>

#include "core/planner/python/interpreter.h"
#include "core/planner/python/requirement.h"
#include "core/planner/python/version.h"

namespace headroom {
namespace {

PackageVersion version(std::string_view text) { return PackageVersion::parse(text).value(); }

TEST(PackageVersion, HasTheOrderOfPep440) {
  const std::vector<std::string> rising{"0.9",    "1.0.dev1", "1.0a1.dev2", "1.0a1",          "1.0b2",
                                        "1.0rc1", "1.0",      "1.0+cpu",    "1.0.post1.dev1", "1.0-1",
                                        "1.0.1",  "1.2",      "1.10",       "2024.1",         "1!0.1"};
  for (std::size_t i = 1; i < rising.size(); ++i) EXPECT_LT(version(rising[i - 1]), version(rising[i])) << rising[i];
  EXPECT_EQ(version("V1.0.0-RC.1"), version("1rc1"));
  EXPECT_FALSE(PackageVersion::parse("latest"));
}

TEST(PackageVersion, MeetsSpecifiers) {
  for (const char* met : {"", "==1.4.2", "==1.4.*", "~=1.4.0", "~=1.0", ">1.4, <2", "!=1.5.*", "<=1.4.2.0", ">=odd"})
    EXPECT_TRUE(version("1.4.2+cpu").meets(met)) << met;
  for (const char* unmet : {"==1.4", "==1.4.2+gpu", "~=1.3.0", ">1.4.2", ">=1,<1.4.2", "!=1.*", "==1.40.*"})
    EXPECT_FALSE(version("1.4.2+cpu").meets(unmet)) << unmet;
  EXPECT_FALSE(version("2.0rc1").meets("<2"));
}

TEST(Requirement, IsReadInEverySpelling) {
  const Requirement read = Requirement::parse(" Ruamel.YAML [Jinja2,a_b] (>=1.0, <2) ; os_name == 'posix'").value();
  EXPECT_EQ(read.name, "ruamel-yaml");
  EXPECT_THAT(read.extras, testing::ElementsAre("a-b", "jinja2"));
  EXPECT_EQ(read.specifiers, ">=1.0, <2");
  EXPECT_EQ(read.marker, " os_name == 'posix'");
  EXPECT_EQ(Requirement::parse("a @ https://example.com/a.zip ; x").value().url, "https://example.com/a.zip");
  for (const char* other : {".", "./a", "a/b", "a-1-py3-none-any.whl", "git+https://example.com/a", "$A"})
    EXPECT_FALSE(Requirement::parse(other)) << other;
}

TEST(Interpreter, TakesTheWheelsOfItsVersionMachineAndLibrary) {
  const Interpreter python{12, Platform::parse("linux/arm64")};
  std::optional<int> worse;
  for (const std::string tags :
       {"py2.py3-none-any", "py3-none-manylinux2014_aarch64", "cp39-abi3-manylinux_2_17_aarch64",
        "cp312-cp312-manylinux_2_17_aarch64.manylinux2014_aarch64", "cp312-cp312-manylinux_2_28_aarch64"}) {
    EXPECT_GT(python.rank("a-1-" + tags + ".whl"), worse) << tags;
    worse = python.rank("a-1-" + tags + ".whl");
  }
  for (const std::string tags :
       {"py2-none-any", "cp311-cp311-linux_aarch64", "cp313-abi3-linux_aarch64", "cp312-cp312t-linux_aarch64",
        "cp312-cp312-manylinux1_x86_64", "cp312-cp312-musllinux_1_2_aarch64", "py3-none-macosx_11_0_arm64"})
    EXPECT_FALSE(python.rank("a-1-" + tags + ".whl")) << tags;
  EXPECT_TRUE((Interpreter{12, python.platform, true}.rank("a-1-cp312-cp312-musllinux_1_2_aarch64.whl")));
}

TEST(Interpreter, EvaluatesMarkers) {
  const Interpreter python{10, Platform::parse("linux/amd64")};
  for (const char* holds :
       {"python_version > '3.9'", "'linux' in sys_platform and platform_machine != \"aarch64\"",
        "os_name == 'nt' or (extra == 'A_b' and python_full_version < '3.11')", "platform_system not in 'Darwin'"})
    EXPECT_TRUE(python.satisfies(holds, {"a-b"})) << holds;
  for (const char* fails :
       {"python_version < '3.9'", "extra == 'test'", "os_name == 'nt' or os_name == 'posix' and extra == 'x'",
        "(os_name == 'posix' or os_name == 'nt') and python_full_version == '3.11.*'"})
    EXPECT_FALSE(python.satisfies(fails, {"a-b"})) << fails;
}

}  // namespace
}  // namespace headroom
