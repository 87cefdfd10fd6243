#include <fmt/core.h>
#include <gmock/gmock.h>

#include "oci/dockerfile.h"
#include "oci/expansion.h"
#include "tests/support/cache_contents.h"
#include "tests/support/fake_registry.h"
#include "tests/support/memory_cap.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

/// The real program, with 256 MiB of address space.
class Limits : public testing::Test {
 protected:
  ProcessResult run(const std::vector<std::string>& arguments) const {
    return run_process(with_memory_cap(headroom_.invocation(arguments), mib(256)));
  }
  ProcessResult plan(const std::string& lines) const {
    put(scratch_ / "Dockerfile", "FROM scratch\n" + lines);
    return run({"plan", scratch_.path()});
  }
  ProcessResult import(const std::string& kind, const Path& place) const {
    return run({"cache", "import", kind + ":" + place.native(), "app"});
  }

  Scratch scratch_;
  Headroom headroom_;
};

auto is_refusal(int exit_code, const std::string& cause) {
  return testing::AllOf(testing::Field(&ProcessResult::exit_code, exit_code),
                        testing::Field(&ProcessResult::err, HasSubstr(cause)));
}

TEST_F(Limits, OfADockerfile) {
  EXPECT_THAT(plan(repeated("# comment\n", 110'000)), is_refusal(2, "larger than the limit of 1.0 MiB"));
  EXPECT_THAT(plan("RUN " + repeated("a \\\n", 70'000)), is_refusal(2, "line 2: the instruction is longer"));
  EXPECT_THAT(plan(repeated("RUN a\n", 10'000)), is_refusal(2, "line 10001: there are more instructions"));
}

TEST_F(Limits, OfExpansion) {
  EXPECT_THAT(plan("ENV A=a\n" + repeated("ENV A=$A$A\n", 100)), is_refusal(2, "more than the limit of 1.0 MiB"));
  EXPECT_THAT(plan("ENV A=" + repeated("${A:-", 100) + repeated("}", 100)), is_refusal(2, "limit of 64 levels"));
  EXPECT_THAT(plan("ENV A=" + repeated("a", 100'000) + "\nENV B=${A//*b/c}"), is_refusal(2, "limit of 32.0 MiB"));
}

TEST_F(Limits, OfNestedIndexes) {
  Image image = prose_image(1, 1);
  for (int depth = 0; depth < 16; ++depth) image = make_index({image});
  write_layout(scratch_.path(), image);
  EXPECT_EQ(import("oci", scratch_.path()).exit_code, 0);
  write_layout(scratch_.path(), make_index({image}));
  EXPECT_THAT(import("oci", scratch_.path()), is_refusal(1, "nests indexes more than 16 deep"));
}

/// A gzip of a tar of one file of 4 GiB of zeros.
std::string bomb() {
  std::string header = make_tar({{"zeros", ""}}).substr(0, 512);
  header.replace(124, 11, "40000000000").replace(148, 8, 8, ' ');
  unsigned sum = 0;
  for (const unsigned char byte : header) sum += byte;
  header.replace(148, 6, fmt::format("{:06o}", sum));
  const VirtualBlob blob = long_gzip({{header}, {std::string(mib(4).count, '\0'), 1024}});
  return blob.read(0, blob.size.count);
}

TEST_F(Limits, OfWhatAnArchiveUnpacksTo) {
  EXPECT_THAT(import("docker-archive", put(scratch_ / "bomb.tar.gz", bomb())),
              is_refusal(2, "unpacks to more than the limit"));
}

TEST_F(Limits, OfWhatALayerUnpacksTo) {
  Cache cache{headroom_.state() / "cache"};
  const std::string layer = bomb();
  const Digest digest = store_blob(cache, layer);
  EXPECT_EQ(run({"cache", "gc"}).exit_code, 0);
  EXPECT_EQ(cache.stats().pending + cache.stats().deduplicated, 0U);
  EXPECT_TRUE(load_blob(cache, digest) == layer);
}

// At these sizes, time that grew with the square of the length would be minutes.

TEST(WithinTheLimits, ManyFlagsAndShiftsAreRead) {
  const std::string flags = "RUN " + repeated("--mount= ", 14'000) + "b\n";
  const std::string shifts = "RUN " + repeated("<< x ", 25'000) + "\n";
  const Dockerfile file = Dockerfile::parse("FROM a\n" + repeated(flags + shifts, 2) + repeated("\n", 500'000), "f");
  EXPECT_EQ(file.stages.at(0).instructions.at(2).flags.size(), 14'000U);
  EXPECT_TRUE(file.stages.at(0).instructions.at(3).heredocs.empty());
}

TEST(WithinTheLimits, PatternsApplyToLongValues) {
  const Variables variables{{"V", repeated("a:", 100'000)}};
  EXPECT_TRUE(expand("${V//:/}", variables) == repeated("a", 100'000));
  EXPECT_TRUE(expand("${V%%*b}", variables) == variables.at("V"));
}

}  // namespace
}  // namespace headroom::test
