// Edges of the claims that the fuzz targets check.

#include <gmock/gmock.h>

#include "base/text.h"
#include "oci/reference.h"
#include "store/state/packing.h"
#include "tests/fuzz/target.h"

namespace headroom::test {
namespace {

TEST(Times, AreInRangeOrNotWhateverTheirZone) {
  EXPECT_EQ(parse_rfc3339("1969-12-31T19:00:00-05:00"), TimePoint{});
  EXPECT_FALSE(parse_rfc3339("1970-01-01T00:00:00+01:00"));
  EXPECT_FALSE(parse_rfc3339("9999-12-31T23:59:59Z"));
  EXPECT_TRUE(fuzz::sizes().run("2200-12-31T23:59:59-11:30"));
}

TEST(Reference, ItsLengthCountsWhatIsImplied) {
  EXPECT_TRUE(Reference::try_parse(std::string(247, 'a')));
  EXPECT_FALSE(Reference::try_parse(std::string(248, 'a')));
}

TEST(Text, OnlyTrueUtf8IsPrintable) {
  EXPECT_EQ(printable("\xe0\x80\x8a\xed\xa0\x80\xf4\x90\x80\x80"), R"(\xe0\x80\x8a\xed\xa0\x80\xf4\x90\x80\x80)");
  EXPECT_EQ(printable("\u0800\ud7ff\U00010000\U0010ffff"), "\u0800\ud7ff\U00010000\U0010ffff");
  EXPECT_EQ(printable("\u00a0::error::x"), "\u00a0\\x3a:error::x");
}

TEST(PackedFiles, ComeBackHoweverWellTheyCompress) {
  const std::vector<FileRecord> files(5000, {std::string(1000, 'a')});
  EXPECT_TRUE(unpack_files(pack(files)) == files);
  EXPECT_TRUE(unpack_files(pack(std::vector<FileRecord>{})).empty());
}

}  // namespace
}  // namespace headroom::test
