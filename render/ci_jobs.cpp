#include "render/ci_jobs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace headroom {
namespace {

using Lines = std::vector<std::string>;

}  // namespace

void check_ci_limit(std::string_view system, std::size_t count, std::size_t limit, std::string_view unit) {
  if (count <= limit) return;
  const std::size_t shards = count / limit + 1;
  throw Error{ErrorKind::usage, fmt::format("the plan has {} {}, and {} takes {} at once", count, unit, system, limit),
              Hint{fmt::format("plan it in parts, with --shard 1/{0} to --shard {0}/{0}", shards)}};
}

std::string replace_all(std::string_view text, std::string_view old, std::string_view by) {
  std::string result;
  for (std::size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    result.append(text.substr(0, at)).append(by);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

Lines script_of(const Pipeline::Build& build, const std::string& builder) {
  Lines lines;
  if (!builder.empty() && build.spec.pulls.empty()) {
    // buildx takes the certificates of an engine, such as a Docker service's, only from a context.
    lines.emplace_back(R"([ -z "${DOCKER_TLS_VERIFY:-}" ] || docker context inspect headroom-tls >/dev/null 2>&1 || )"
                       "docker context create headroom-tls");
    lines.push_back(shell_line({"docker", "buildx", "inspect", builder}) + " >/dev/null 2>&1 || " +
                    shell_line({"docker", "buildx", "create", "--driver=docker-container", "--name=" + builder}) +
                    " ${DOCKER_TLS_VERIFY:+headroom-tls}");
  }
  for (const CommandLine& command : build.commands) lines.push_back(shell_line(command));
  return lines;
}

Lines labels_of(const PlannedJob& job, const Lines& amd64, const Lines& arm64) {
  return !job.labels.empty() ? job.labels : job.runner_platform.architecture == "arm64" ? arm64 : amd64;
}

PlannedJob job_of(const Pipeline::Merge& merge, const Pipeline& pipeline) {
  const PlannedJob& own = pipeline.builds[merge.builds.front()].job;
  if (own.labels.empty()) return {.runner_platform = Platform::native()};
  const auto native = std::ranges::find(pipeline.builds, Platform::native(),
                                        [](const Pipeline::Build& build) { return build.job.runner_platform; });
  return own.runner_platform == Platform::native() || native == pipeline.builds.end() ? own : native->job;
}

std::string without_log_commands(std::string_view json) { return replace_all(json, "##[", "#\\u0023["); }

}  // namespace headroom
