#include <fmt/core.h>
#include <sys/stat.h>

#include <set>

#include "core/doctor/checks.h"

namespace headroom {
namespace {

std::string describe(const BuilderAtHand& builder) {
  if (!builder.name.empty()) return "the builder " + builder.name;
  if (builder.kind == EngineKind::podman) return "Podman";
  if (builder.kind == EngineKind::buildkit) return "BuildKit";
  return builder.kind == EngineKind::classic ? "Docker's classic image store" : "Docker's containerd image store";
}

/// The first engine that keeps images, as `plan` takes it, or else BuildKit on its own.
BuilderAtHand engine_of(Host& host) {
  for (const Inventory::SourceFacts& source : host.scan(Purpose::account).sources) {
    if (source.engine && source.engine->kind != EngineKind::buildkit) return {source.engine->kind};
  }
  return {EngineKind::buildkit};
}

std::set<Path> secret_files(const HttpConfig& http) {
  std::set<Path> files;
  if (http.tls_key) files.insert(*http.tls_key);
  for (const UserConfig& user : http.users) files.insert(user.password_file);
  for (const MirrorConfig& mirror : http.mirrors) {
    if (!mirror.user.empty()) files.insert(mirror.password_file);
  }
  return files;
}

}  // namespace

Findings check_cache_flags(const Examination& examination) {
  const std::optional<HttpConfig>& http = examination.host.config().http;
  if (!http) {
    return {{.level = Finding::Level::advice,
             .summary = "The agent serves no registry, so builds cannot keep their cache in it.",
             .details = {"Add an [http] table to the configuration."}}};
  }
  const BuilderAtHand builder = examination.builder ? *examination.builder : engine_of(examination.host);
  const CacheAdvice advice = advise_cache(*http, builder, {{"cache/NAME", "latest"}});
  Finding finding{.level = advice.notes.empty() ? Finding::Level::ok : Finding::Level::advice,
                  .summary = fmt::format("With {}, add these flags to a build:", describe(builder)),
                  .details = advice.lines()};
  return {finding};
}

Findings check_secrets(const Examination& examination) {
  const std::optional<HttpConfig>& http = examination.host.config().http;
  if (!http || secret_files(*http).empty()) return {};
  Findings findings;
  for (const Path& file : secret_files(*http)) {
    struct stat status {};
    if (::stat(file.c_str(), &status) != 0) {
      findings.push_back({.level = Finding::Level::problem, .summary = errno_error("find", file.native()).describe()});
    } else if ((status.st_mode & (S_IROTH | S_IWOTH)) != 0) {
      findings.push_back({.level = Finding::Level::problem,
                          .summary = fmt::format("{} is open to every user, jobs included.", file.native()),
                          .details = {"Replace the secret, and close the file with chmod 600."}});
    }
  }
  if (findings.empty()) findings.push_back({.summary = "Passwords and keys are closed to other users."});
  return findings;
}

}  // namespace headroom
