#include "core/builds/client_logins.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const Credentials kLogin{"job", "secret"};

TEST(ClientLogins, DockerKeepsItsStoreItsLoginsAndItsOtherFiles) {
  const Scratch original;
  const Scratch overlay;
  const std::string saved = "\xEF\xBB\xBF{\"credsStore\": \"pass\",\r\n \"auths\": {\"127.0.0.1:1\": {}}}\r\n";
  put(original / "config.json", saved);
  put(original / "contexts/meta", "kept");
  overlay_docker_config(original.path(), overlay.path(), "127.0.0.1:2", kLogin);
  EXPECT_EQ(read_file(overlay / "config.json"),
            R"({"credsStore":"pass","auths":{"127.0.0.1:1":{},"127.0.0.1:2":{"auth":"am9iOnNlY3JldA=="}},)"
            R"("credHelpers":{"127.0.0.1:2":""}})");
  EXPECT_EQ(read_file(overlay / "contexts/meta"), "kept");
  EXPECT_EQ(read_file(original / "config.json"), saved);
}

TEST(ClientLogins, PodmansEarlierFilesTakePrecedence) {
  const Scratch folder;
  merge_auth_files({folder / "absent", put(folder / "1", R"({"auths": {"a": {"auth": "YTox"}}})"),
                    put(folder / "2", R"({"auths": {"a": {"auth": "YToy"}, "b": {"auth": "Yjoy"}}})")},
                   folder / "config.json", "c", kLogin);
  for (const auto& [host, secret] : {std::pair{"a", "1"}, {"b", "2"}, {"c", "secret"}})
    EXPECT_EQ(find_credentials(host, folder.path()).value().secret, secret);
}

TEST(ClientLogins, AnErrorDoesNotQuoteTheFile) {
  EXPECT_THAT([] { parse_client_config("{\"auth\": \"hunter2", "config.json"); },
              testing::ThrowsMessage<Error>(AllOf(HasSubstr("config.json"), Not(HasSubstr("hunter2")))));
}

}  // namespace
}  // namespace headroom::test
