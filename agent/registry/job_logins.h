#pragma once

#include <mutex>

#include "core/jobs/cache_scopes.h"
#include "core/jobs/process_records.h"

namespace headroom::registry {

/// The passwords that jobs have for their build caches. Only their digests are kept. Safe from any thread.
class JobLogins {
 public:
  explicit JobLogins(const Path& state_folder) : logins_{state_folder, "cache logins"} {}

  /// A new password for `kJobUser`. It ends with the holder, or after `lifetime`.
  std::string issue(const CacheScopes& scopes, const ProcessId& holder, uid_t user, Duration lifetime);

  /// `basic` is what follows "Basic " in a header. Nothing for a login that has ended, or never was.
  std::optional<CacheScopes> scopes_of(std::string_view basic) const;

 private:
  struct Login {
    std::string digest;
    CacheScopes scopes;
    TimePoint expires;

    Json to_json() const;
    static Login from(const Json& json);
  };

  mutable std::mutex mutex_;
  ProcessRecords<Login> logins_;
};

}  // namespace headroom::registry
