#include "os/service_manager.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

/// What arrives at a socket of this address when NOTIFY_SOCKET has this value.
std::string heard_at(const std::string& name, const std::string& variable) {
  const Fd socket{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path, sizeof address.sun_path);
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
  EXPECT_EQ(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), length), 0);
  ::setenv("NOTIFY_SOCKET", variable.c_str(), 1);
  notify_service_manager("READY=1");
  ::unsetenv("NOTIFY_SOCKET");
  std::string heard(64, '\0');
  heard.resize(std::max<ssize_t>(::recv(socket.get(), heard.data(), heard.size(), MSG_DONTWAIT), 0));
  return heard;
}

TEST(ServiceManager, HearsAtAPathAndAtAnAbstractName) {
  const Scratch folder;
  const std::string name = folder / "notify";
  EXPECT_EQ(heard_at(name, name), "READY=1");
  EXPECT_EQ(heard_at('\0' + name, '@' + name), "READY=1");
}

TEST(ServiceManager, NameThatIsTooLongIsNotCutShort) {
  const Scratch folder;
  std::string name = folder / "notify";
  name.resize(sizeof sockaddr_un::sun_path - 1, 'x');
  EXPECT_EQ(heard_at('\0' + name, '@' + name + "more"), "");
}

}  // namespace
}  // namespace headroom::test
