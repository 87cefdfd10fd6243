#include "base/text.h"

#include <gmock/gmock.h>

#include "base/clock.h"
#include "base/error.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

TEST(Text, NamesCannotSteerATerminalOrACiLog) {
  EXPECT_EQ(printable("caf\u00e9 a::b"), "caf\u00e9 a::b");
  EXPECT_EQ(printable("a\nb\x1b[2J\xff\u009b"), "a\\x0ab\\x1b[2J\\xff\\xc2\\x9b");
  EXPECT_EQ(printable("  ::error::x"), "  \\x3a:error::x");
  EXPECT_EQ(printable("x ##[error]y"), "x \\x23#[error]y");
}

TEST(Text, IsTheSameHoweverAnEditorSavedIt) {
  EXPECT_EQ(normalize_text("\xef\xbb\xbfx\r\ny\r\n"), "x\ny\n");
  EXPECT_EQ(normalize_text({"\xff\xfex\0\r\0\n\0\xe9\0", 10}), "x\n\u00e9");
  EXPECT_EQ(normalize_text({"\xfe\xff\0x\xd8\x3d\xde\0", 8}), "x\U0001f600");
  EXPECT_EQ(normalize_text("\xff\xfe"), "");
}

TEST(Text, KeepsBytesThatAreNotUtf8) { EXPECT_EQ(normalize_text("caf\xe9"), "caf\xe9"); }

TEST(Text, RefusesDamagedUtf16) {
  for (const char* saved : {"\xff\xfex", "\xff\xfexx\x3d\xd8", "\xff\xfe\x3d\xd8xx", "\xff\xfe\x01\xdexx"})
    EXPECT_THAT([&] { normalize_text(saved); }, testing::ThrowsMessage<Error>(testing::HasSubstr("UTF-16"))) << saved;
}

TEST(Durations, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_duration("0"), 0s);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("2 Days"), 48h);
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  for (const char* text : {"", "10", "-1s", "soon", "1 fortnight", "999999999999d"})
    EXPECT_THROW(parse_duration(text), Error) << text;
}

TEST(Times, KeepTheirFractionAndZone) {
  EXPECT_EQ(parse_rfc3339("1970-01-01T02:00:01.25+02:00"), TimePoint{1250ms});
  EXPECT_EQ(to_rfc3339(TimePoint{86401s}), "1970-01-02T00:00:01Z");
  EXPECT_FALSE(parse_rfc3339("0001-01-01T00:00:00Z"));
  EXPECT_FALSE(parse_rfc3339("2026-01-01"));
}

}  // namespace
}  // namespace headroom
