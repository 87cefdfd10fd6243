#include <fmt/core.h>

#include <algorithm>

#include "base/socket.h"
#include "base/text.h"
#include "core/eviction/brake/brake.h"
#include "core/reports/doctor/checks.h"
#include "core/sources/buildkit/source.h"
#include "core/sources/docker/source.h"

namespace headroom {
namespace {

/// Freezes an empty cgroup, which shows what a sandbox or an old kernel allows.
std::optional<std::string> why_freezing_fails(const Freezer& freezer) try {
  const Path trial = freezer.folder_of(freezer.cgroup_of(::getpid())) / fmt::format("{}trial", Freezer::kPrefix);
  const Fd held = freezer.make_frozen(trial);
  freezer.release(trial);
  return std::nullopt;
} catch (const Error& error) {
  return error.describe();
}

bool sees_engine(const Inventory::SourceFacts& source) {
  constexpr std::string_view kScheme = "unix://";
  if (source.kind != &kDockerKind || source.problem) return true;
  const std::optional<Fd> connection = connect_unix(source.name.substr(kScheme.size()));
  return !connection || peer_of(*connection).pid != 0;
}

std::string describe(const Collector& rule) {
  std::vector<std::string> triggers;
  if (rule.min_free > Bytes{}) triggers.push_back(fmt::format("less than {} is free", to_string(rule.min_free)));
  if (rule.max_used > Bytes{}) triggers.push_back(fmt::format("the cache passes {}", to_string(rule.max_used)));
  if (triggers.empty()) return fmt::format("when the cache passes {}", to_string(rule.reserved));
  return fmt::format("when {}, and leaves {}", join(triggers, " or "), to_string(rule.reserved));
}

}  // namespace

Findings check_brake(const Examination& examination) {
  constexpr std::string_view kConsequence = "a job that writes faster than a prune frees will fill the disk";
  if (!examination.host.config().brake.enabled)
    return {advice(fmt::format("It is off, so {}.", kConsequence), {"Remove enabled = false from [brake]."})};
  const Freezer freezer;
  std::optional<std::string> cause = why_writes_are_hidden();
  if (!cause) cause = freezer.problem();
  if (!cause) cause = why_freezing_fails(freezer);
  if (!cause && !std::ranges::all_of(examination.inventory.sources, sees_engine))
    cause = "Docker's processes cannot be seen from here; run headroom in the host's PID namespace";
  for (const Inventory::FilesystemFacts& filesystem : examination.inventory.filesystems) {
    if (!cause && !filesystem.engine_roots.empty() && !counts_writes(filesystem))
      cause = fmt::format("{} is {}, where it cannot tell who writes; put the engine on a local disk",
                          filesystem.mount.native(), filesystem.type);
  }
  if (!cause) return {{.summary = fmt::format("It can pause writers, through cgroup v{}.", freezer.version())}};
  const std::string summary = fmt::format("It cannot work here, so {}.", kConsequence);
  return {::geteuid() == 0 ? problem(summary, {*cause}) : advice(summary, {*cause})};
}

Findings check_kubelet(const Examination& examination) {
  Findings findings;
  for (const Inventory::FilesystemFacts& filesystem : examination.inventory.filesystems) {
    const KubeletLines& lines = filesystem.kubelet;
    if (lines == KubeletLines{}) continue;
    const std::string summary = fmt::format("It {} pods when {} has less than {} free, so that counts as full.",
                                            lines.guessed ? "probably evicts" : "evicts", filesystem.mount.native(),
                                            to_string(lines.eviction.bytes));
    findings.push_back(lines.guessed ? advice(summary, {"That is its default, as its own settings cannot be read.",
                                                        "Let headroom's service account get nodes and nodes/configz, "
                                                        "or nodes/proxy before Kubernetes 1.33."})
                                     : Finding{.summary = summary});
  }
  return findings;
}

Findings check_builder_limits(const Examination& examination) {
  Findings findings;
  for (std::size_t i = 0; i < examination.inventory.sources.size(); ++i) {
    const Inventory::SourceFacts& source = examination.inventory.sources[i];
    auto* const builder = dynamic_cast<BuilderSource*>(examination.host.sources().at(i).get());
    if ((builder == nullptr && source.kind != &kDockerKind) || !source.engine || source.problem) continue;
    const std::vector<Collector> rules = builder != nullptr ? builder->collectors() : source.engine->collectors;
    if (rules.empty()) {
      findings.push_back({.summary = fmt::format("{} leaves its build cache to headroom.", source.name)});
      continue;
    }
    findings.push_back(advice(
        fmt::format("The collector of {} removes build cache {}.", source.name, describe(rules.front())),
        {"It ignores pins and leases. The agent prunes ahead of it, but not what is held or within min_age.",
         builder != nullptr
             ? "To leave the job to the agent, set gc = false under [worker.oci] in buildkitd.toml, or make the "
               "builder "
               "with --buildkitd-flags=--oci-worker-gc=false."
             : R"(To leave the job to the agent, set "builder": {"gc": {"enabled": false}} in /etc/docker/daemon.json, and restart Docker.)"}));
  }
  return findings;
}

}  // namespace headroom
