#include "base/json.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/error.h"

namespace headroom {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Json, AbsentMembersReadAsEmpty) {
  const Json json = Json::parse(R"({"a": null})", "x");
  EXPECT_EQ(json["a"]["b"].string(), "");
  EXPECT_TRUE(json["c"].elements().empty());
}

TEST(Json, AWrongTypeNamesTheDocumentAndTheMember) {
  const Json json = Json::parse(R"({"size": "12", "less": -1})", "the manifest");
  EXPECT_THAT([&] { json["size"].integer(); },
              ThrowsMessage<Error>(HasSubstr(R"(the manifest has "12" where a whole number belongs in "size")")));
  EXPECT_THROW(json["less"].bytes(), Error);
}

TEST(Json, DeepNestingIsRefusedButBracketsInStringsAreNot) {
  EXPECT_THAT([] { Json::parse(std::string(100000, '['), "x"); }, ThrowsMessage<Error>(HasSubstr("nests deeper")));
  EXPECT_EQ(Json::parse("\"\\\"" + std::string(999, '[') + "\"", "x").string().size(), 1000);
}

TEST(Json, ObjectOfAnySizeKeepsItsOrderAndTheLastOfTwoEqualKeys) {
  for (const int size : {3, 200'000}) {
    std::string text = "{";
    for (int key = size; key > 0; --key) text += fmt::format("\"{}\": 0,", key);
    const Json::Members members = Json::parse(text + "\"1\": 7}", "it").members();
    ASSERT_EQ(members.size(), size);
    EXPECT_EQ(members.back().first, "1");
    EXPECT_EQ(members.back().second.integer(), 7);
  }
}

}  // namespace
}  // namespace headroom
