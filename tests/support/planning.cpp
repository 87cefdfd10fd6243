#include "tests/support/planning.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace headroom::test {

Invocation Project::invocation(const std::vector<std::string>& arguments) const {
  Invocation invocation = headroom_.invocation(arguments);
  invocation.folder = path();
  invocation.environment["DOCKER_CONFIG"] = home_.path();
  for (const char* name : {"DOCKER_AUTH_CONFIG", "BUILDX_BUILDER", "BUILDX_CONFIG"}) invocation.environment[name] = "";
  return invocation;
}

Json Project::plan(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"plan", "--json"});
  const ProcessResult result = run(arguments);
  Json plan = result.out.empty() ? Json{} : Json::parse(result.out, "the plan");
  if (!plan.is_null() && result.exit_code == (plan["verdict"].string() == "impossible" ? 3 : 0)) return plan;
  throw Error{ErrorKind::failed, fmt::format("plan ended with {}: {}{}", result.exit_code, result.out, result.err)};
}

std::string reasons_of(const Json& plan) { return join(plan["reasons"].strings(), "\n"); }

std::vector<std::string> jobs_of(const Json& plan) {
  std::vector<std::string> jobs;
  for (const Json& job : plan["jobs"].elements()) {
    jobs.push_back(fmt::format("{} {} on {}", job["target"].string(), join(job["platforms"].strings(), ","),
                               job["runner"].string()));
  }
  return jobs;
}

double peak_of(const Json& plan_or_build) { return plan_or_build["peak"]["expected"].number() / mib(1).real(); }

Image two_platform_image(Bytes size, std::uint64_t seed) {
  return make_index(
      {make_image({noise_layer(size, 2 * seed)}, kAmd64), make_image({noise_layer(size, 2 * seed + 1)}, kArm64)});
}

}  // namespace headroom::test
