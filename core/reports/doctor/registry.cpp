#include <fmt/core.h>
#include <sys/stat.h>

#include "core/inventory/accounts.h"
#include "core/reports/doctor/checks.h"

namespace headroom {
namespace {

std::string describe(const BuilderAtHand& builder) {
  if (!builder.name.empty()) return "the builder " + builder.name;
  if (builder.kind == EngineKind::podman) return "Podman";
  if (builder.kind == EngineKind::buildkit) return "BuildKit";
  return builder.kind == EngineKind::classic ? "Docker's classic image store" : "Docker's containerd image store";
}

}  // namespace

Findings check_cache_flags(const Examination& examination) {
  const std::optional<HttpConfig>& http = examination.host.config().http;
  if (!http) {
    return {advice("The agent serves no registry, so builds cannot keep their cache in it.",
                   {"Add an [http] table to the configuration."})};
  }
  if (http->builds) return {{.summary = "Builds under headroom run keep their cache in the registry, with no flags."}};
  const BuilderAtHand builder =
      examination.builder.value_or(BuilderAtHand{main_engine(examination.inventory).value_or(EngineKind::buildkit)});
  const CacheAdvice flags = advise_cache(*http, builder, {{"cache/NAME", "latest"}});
  Finding finding{.level = flags.notes.empty() ? Finding::Level::ok : Finding::Level::advice,
                  .summary = fmt::format("With {}, add these flags to a build:", describe(builder)),
                  .details = flags.lines()};
  return {finding};
}

Findings check_secrets(const Examination& examination) {
  const std::optional<HttpConfig>& http = examination.host.config().http;
  if (!http || http->secret_files().empty()) return {};
  Findings findings;
  for (const Path& file : http->secret_files()) {
    struct stat status {};
    if (::stat(file.c_str(), &status) != 0) {
      findings.push_back(problem(errno_error("find", file.native()).describe()));
    } else if ((status.st_mode & (S_IROTH | S_IWOTH)) != 0) {
      findings.push_back(problem(fmt::format("{} is open to every user, jobs included.", file.native()),
                                 {"Replace the secret, and close the file with chmod 600."}));
    }
  }
  if (findings.empty()) findings.push_back({.summary = "Passwords and keys are closed to other users."});
  return findings;
}

}  // namespace headroom
