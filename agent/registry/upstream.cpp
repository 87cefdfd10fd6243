#include "agent/registry/upstream.h"

#include <fmt/core.h>

#include "base/log.h"

namespace headroom::registry {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDownFor = 15s;
/// A `RegistryConnection` keeps a token for each repository that it was asked for, so it is replaced now and then.
constexpr std::size_t kUsesOfOneServer = 10000;

}  // namespace

Upstream::Upstream(const MirrorConfig& config) : url_{config.url}, password_file_{config.password_file} {
  if (config.ca && !read_file(*config.ca)) {
    throw Error{ErrorKind::usage, fmt::format("{}, the CA of {}, does not exist", config.ca->native(), config.registry),
                Hint{"correct ca in its [[http.mirror]] table"}};
  }
  settings_.registries = {{.host = RegistryConnection{url_, settings_}.host(), .ca = config.ca}};
  if (!config.user.empty()) login_ = {config.user, read_password(password_file_)};
  settings_.login = [this](const std::string& /*host*/) {
    const std::scoped_lock lock{mutex_};
    return login_;
  };
}

HttpResponse Upstream::ask(const std::string& repository, HttpRequest request) {
  request.url = fmt::format("/v2/{}/{}", repository, request.url);
  request.stop = stopping_.get_token();
  try {
    HttpResponse response = server()->exchange(std::move(request), fmt::format("repository:{}:pull", repository));
    const std::scoped_lock lock{mutex_};
    if (std::exchange(since_failure_, std::nullopt)) log::info("{} answers again", url_);
    return response;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unreachable && !stopping_.stop_requested()) note_failure(error);
    // An answer that makes no sense is the upstream's failure, not damage in the cache.
    if (error.kind() == ErrorKind::corrupt) throw Error{ErrorKind::unreachable, error.what()};
    // The client's hint is about a table that a mirror does not read.
    if (error.hint().find("[[registry]]") == std::string::npos) throw;
    throw Error{error.kind(), error.what(), Hint{"check the network and the proxy, and url and ca in [[http.mirror]]"}};
  }
}

bool Upstream::is_down() {
  const std::scoped_lock lock{mutex_};
  return since_failure_ && since_failure_->elapsed() < kDownFor;
}

std::shared_ptr<RegistryConnection> Upstream::server() {
  const std::scoped_lock lock{mutex_};
  if (login_) follow_password();
  if (!server_ || ++uses_ % kUsesOfOneServer == 0) server_ = std::make_shared<RegistryConnection>(url_, settings_);
  return server_;
}

/// A file that is being rewritten may be empty or gone for a moment, and the last password then stays.
void Upstream::follow_password() try {
  std::string password = read_password(password_file_);
  if (password == login_->secret) return;
  login_->secret = std::move(password);
  server_.reset();  // It has the old password, and the tokens that were given for it.
} catch (const Error& error) {
  log::debug("keeping the last password for {}: {}", url_, error.what());
}

void Upstream::note_failure(const Error& error) {
  const std::scoped_lock lock{mutex_};
  if (!since_failure_) log::warning("{}; until it is back, the mirror serves what it has", error.what());
  since_failure_.emplace();
  server_.reset();  // It would remember the silence for ever.
}

}  // namespace headroom::registry
