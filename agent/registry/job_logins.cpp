#include "agent/registry/job_logins.h"

#include <fmt/format.h>
#include <openssl/rand.h>

#include <array>

#include "core/jobs/cache_grant.h"
#include "oci/digest.h"

namespace headroom::registry {

std::string JobLogins::issue(const CacheScopes& scopes, const ProcessId& holder, uid_t user, Duration lifetime) {
  std::array<unsigned char, 24> random{};
  if (RAND_bytes(random.data(), static_cast<int>(random.size())) != 1) {
    throw Error{ErrorKind::failed, "cannot make a password for the job"};
  }
  std::string password = fmt::format("{:02x}", fmt::join(random, ""));
  const Digest digest = Digest::of(Credentials{kJobUser, password}.basic());
  const std::scoped_lock lock{mutex_};
  logins_.add({holder, user, {digest.string(), scopes, wall_time() + lifetime}});
  return password;
}

std::optional<CacheScopes> JobLogins::scopes_of(std::string_view basic) const {
  const Digest digest = Digest::of(fmt::format("Basic {}", basic));
  const std::scoped_lock lock{mutex_};
  const auto* const found = logins_.find([&](const auto& login) { return login.value.digest == digest.string(); });
  if (found == nullptr || found->value.expires <= wall_time()) return std::nullopt;
  return found->value.scopes;
}

Json JobLogins::Login::to_json() const {
  return Json::object(
      {{"digest", digest}, {"own", scopes.own}, {"inherited", scopes.inherited}, {"expires", unix_nanos(expires)}});
}

JobLogins::Login JobLogins::Login::from(const Json& json) {
  return {json["digest"].string(),
          {json["own"].string(), json["inherited"].strings()},
          from_unix_nanos(json["expires"].integer())};
}

}  // namespace headroom::registry
