#include "agent/cache_service.h"

namespace headroom {
namespace {

std::vector<std::optional<std::string>> read_named_files(const std::optional<HttpConfig>& http) {
  if (!http) return {};
  std::set<Path> files = http->secret_files();
  if (http->tls_certificate) files.insert(*http->tls_certificate);
  for (const MirrorConfig& mirror : http->mirrors) {
    if (mirror.ca) files.insert(*mirror.ca);
  }
  std::vector<std::optional<std::string>> contents;
  contents.reserve(files.size());
  for (const Path& file : files) contents.push_back(read_file(file, mib(1)));
  return contents;
}

}  // namespace

CacheService::CacheService(const Config& config, const Path& state_folder, Monitor& monitor)
    : settings_{config.cache},
      http_settings_{config.http},
      files_{read_named_files(config.http)},
      cache_{settings_.folder(state_folder), settings_.graces} {
  if (http_settings_) http_.emplace(*http_settings_, cache_, monitor).announce();
}

void CacheService::tick() {
  if (http_) http_->tick();
}

bool CacheService::suits(const Config& config) const {
  return config.cache.path == settings_.path && config.cache.graces == settings_.graces &&
         config.http == http_settings_ && read_named_files(config.http) == files_;
}

}  // namespace headroom
