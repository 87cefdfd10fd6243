#include "base/bytes.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace headroom {
namespace {

TEST(Sizes, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_bytes("42GB").count, 42'000'000'000);
  for (const char* text : {"42 GiB", "42g", "42Gi", " 42 gib ", "42\u00a0G"}) EXPECT_EQ(parse_bytes(text), gib(42));
  EXPECT_EQ(parse_bytes("500Mi"), mib(500));
  EXPECT_EQ(parse_bytes("1.5T"), gib(1536));
  EXPECT_EQ(parse_bytes("4096").count, 4096);
  EXPECT_EQ(parse_size("15%").of(Bytes{2000}).count, 300);
  EXPECT_EQ(parse_count("100k").of(0), 100'000);
}

TEST(Sizes, NonsenseAndAmbiguityAreRefused) {
  for (const char* text : {"", "GB", "-1G", "1,5G", "1.2.3G", "12 parsecs", "101%", "0.15", "1G 2M", "99999999P"}) {
    EXPECT_THROW(parse_size(text), Error) << text;
  }
  EXPECT_THROW(parse_bytes("15%"), Error);
  EXPECT_THROW(parse_count("5GB"), Error);
}

TEST(Sizes, PrintInBinaryUnits) {
  EXPECT_EQ(to_string(Bytes{1023}), "1023 B");
  EXPECT_EQ(to_string(mib(1536)), "1.5 GiB");
  EXPECT_EQ(to_string(mib(1) - Bytes{1}), "1.0 MiB");
}

TEST(Sizes, SubtractionStopsAtZero) { EXPECT_EQ((Space{kib(1), 5} - Space{kib(2), 3}), (Space{{}, 2})); }

}  // namespace
}  // namespace headroom
