#include "core/config/cache_config.h"

#include "core/config/config.h"

namespace headroom {

CacheConfig read_cache_config(const TomlTable& table) {
  table.allow_only({"path", "limit", "grace", "untagged_grace", "upload_grace"});
  CacheConfig config{.path = table.parsed("path", parse_absolute)};
  config.limit = table.parsed("limit", parse_size).value_or(config.limit);
  if (config.limit.of(gib(1)) == Bytes{}) {
    throw table.error("limit", "zero would keep nothing", Hint{"for no limit, write \"100%\""});
  }
  Graces& graces = config.graces;
  graces.use = table.parsed("grace", parse_duration).value_or(graces.use);
  graces.untagged = table.parsed("untagged_grace", parse_duration).value_or(graces.untagged);
  graces.upload = table.parsed("upload_grace", parse_duration).value_or(graces.upload);
  return config;
}

}  // namespace headroom
