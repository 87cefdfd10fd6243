#include <gmock/gmock.h>

#include "base/error.h"
#include "core/host/configuration.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

const std::string kTls = "tls_certificate = '/c'\ntls_key = '/k'\n";
const std::string kUser = "[[http.user]]\nname = 'ci'\npassword_file = '/p'\n";
const std::string kHub = "[[http.mirror]]\nregistry = 'docker.io'\n";

HttpConfig read(const std::string& text) { return parse_config("[http]\n" + text, "config.toml").http.value(); }

std::string refusal_of(const std::string& text) {
  try {
    read(text);
  } catch (const Error& error) {
    return error.kind() == ErrorKind::usage ? error.describe() : "an error of another kind";
  }
  return "accepted";
}

TEST(HttpConfig, NothingListensWithoutTheTableAndOnlyLoopbackWithIt) {
  EXPECT_FALSE(parse_config("", "config.toml").http);
  const HttpConfig config = read("");
  EXPECT_EQ(config.listen.string(), "127.0.0.1:5959");
  EXPECT_FALSE(config.anonymous_push);
}

TEST(HttpConfig, BuildsBringTheRegistryAndDockersBridgeUnlessNothingIsDiscovered) {
  const std::string builds = "[cache]\nbuilds = true\n";
  EXPECT_EQ(parse_config(builds, "config.toml").http.value().bridge, "docker0");
  EXPECT_EQ(parse_config("discover = false\n" + builds, "config.toml").http.value().bridge, std::nullopt);
  EXPECT_EQ(read("bridge = ''\n" + builds).bridge, "");
  EXPECT_FALSE(parse_config("[cache]\nbuilds = false", "config.toml").http);
  EXPECT_THAT(refusal_of("bridge = '172.17.0.1'"), HasSubstr("not the name of a network interface"));
}

TEST(HttpConfig, ReadsAddressesAsPeopleWriteThem) {
  EXPECT_EQ(read("listen = ' LocalHost:80 '").listen.string(), "127.0.0.1:80");
  EXPECT_EQ(read("listen = '[0:0::1]:80'").listen.string(), "[::1]:80");
  for (const std::string bad :
       {"5959", "127.0.0.1", "127.0.0.1:65536", "::1:80", "127.example.com:80", "http://[::1]:80"}) {
    EXPECT_THAT(refusal_of("listen = '" + bad + "'"), HasSubstr("not an IP address with a port")) << bad;
  }
}

TEST(HttpConfig, AnyOtherAddressNeedsTlsAndCredentials) {
  for (const std::string address : {"0.0.0.0:1", ":1", "[::]:1", "192.0.2.1:1"}) {
    const std::string listen = "listen = '" + address + "'\n";
    const std::string secured = listen + kTls;
    EXPECT_THAT(refusal_of(listen + kUser), HasSubstr("needs TLS"));
    EXPECT_THAT(refusal_of(secured), HasSubstr("needs credentials"));
    EXPECT_THAT(refusal_of(secured + ("anonymous_push = true\n" + kUser)), HasSubstr("remove anonymous_push"));
    EXPECT_THAT(refusal_of(secured + ("anonymous_pull = true\n" + kUser)), HasSubstr("pulling needs credentials"));
    EXPECT_THAT(refusal_of(kHub + listen), HasSubstr("needs TLS"));
    EXPECT_FALSE(read(secured + kUser).anonymous_pull);
  }
}

TEST(HttpConfig, RefusesWhatWouldNotProtectAsItSeemsTo) {
  EXPECT_THAT(refusal_of("anonymous_push = true\n" + kUser + "read_only = true"), HasSubstr("protect nothing"));
  EXPECT_THAT(refusal_of(kUser + "password = 'hunter2'"),
              AllOf(HasSubstr("password_file"), testing::Not(HasSubstr("hunter2"))));
  EXPECT_THAT(refusal_of(kUser + "push_prefix = ''"), HasSubstr("not the start of"));
  EXPECT_THAT(refusal_of(kUser + "push_prefix = 'pr/*'"), HasSubstr("wildcard"));
  EXPECT_THAT(refusal_of(kUser + kUser), HasSubstr("already a user"));
  EXPECT_THAT(refusal_of("tls_certificate = '/c'"), HasSubstr("tls_key"));
  EXPECT_FALSE(read(kUser + "push_prefix = []").users.at(0).may_push("app"));
}

TEST(HttpConfig, EachMirrorHasNamesOfItsOwn) {
  EXPECT_EQ(read("[[http.mirror]]\nregistry = 'Registry.Example.com:5000'").mirrors.at(0).prefix,
            "registry.example.com-5000");
  EXPECT_THAT(refusal_of(kHub + "[[http.mirror]]\nregistry = 'index.docker.io'"), HasSubstr("mirrored twice"));
  EXPECT_THAT(refusal_of(kHub + "[[http.mirror]]\nregistry = 'a.io'\nprefix = 'docker.io/a'"), HasSubstr("overlap"));
  EXPECT_THAT(refusal_of("[[http.mirror]]\nregistry = 'https://a.io'"), HasSubstr("goes in url"));
  EXPECT_THAT(refusal_of(kHub + "user = 'robot'"), HasSubstr("password_file"));
}

TEST(HttpConfig, KnowsWhichRepositoriesAreItsOwn) {
  const HttpConfig local = read("[[http.mirror]]\nregistry = 'docker.io'\nprefix = 'hub'");
  for (const char* own : {"127.0.0.1:5959/app", "localhost:5959/a/b", "127.0.0.1/app"})
    EXPECT_TRUE(local.may_keep(own)) << own;
  for (const char* other :
       {"127.0.0.1:5000/app", "example.com:5959/app", "docker.io/library/debian", "127.0.0.1:5959/hub/library/debian"})
    EXPECT_FALSE(local.may_keep(other)) << other;

  const HttpConfig open{.listen = {"0.0.0.0", 443}, .hosts = {"cache.example.com"}};
  for (const char* own : {"cache.example.com/app", "10.0.0.5/app", "runner-2:443/app"})
    EXPECT_TRUE(open.may_keep(own)) << own;
  EXPECT_FALSE(open.may_keep("docker.io/library/debian"));
}

}  // namespace
}  // namespace headroom::test
