#pragma once

#include <string>
#include <vector>

#include "tests/support/fake_registry.h"
#include "tests/support/program.h"

namespace headroom::test {

inline const Platform kAmd64 = Platform::of("linux", "amd64");
inline const Platform kArm64 = Platform::of("linux", "arm64");
constexpr const char* kBothPlatforms = "--platform=linux/amd64,linux/arm64";

/// A build context, and the program planning in it with no Docker configuration but its own.
class Project {
 public:
  explicit Project(const std::string& config = {}) : headroom_{config} {}

  const Path& path() const { return folder_.path(); }
  const Headroom& headroom() const { return headroom_; }
  Path write(const Path& name, std::string_view content) const { return put(folder_ / name, content); }

  /// `headroom ARGUMENTS`, in the context.
  Invocation invocation(const std::vector<std::string>& arguments) const;
  ProcessResult run(const std::vector<std::string>& arguments) const { return run_process(invocation(arguments)); }
  /// `headroom plan --json ARGUMENTS`. Throws unless the exit code goes with the verdict.
  Json plan(std::vector<std::string> arguments) const;

 private:
  Scratch folder_;
  Scratch home_;
  Headroom headroom_;
};

/// All of a plan's reasons, as one text.
std::string reasons_of(const Json& plan);
/// "app linux/amd64 on x86" for each job.
std::vector<std::string> jobs_of(const Json& plan);
/// The expected peak in MiB.
double peak_of(const Json& plan_or_build);

/// A two-platform image with one incompressible layer of this size for each.
Image two_platform_image(Bytes size, std::uint64_t seed = 1);

}  // namespace headroom::test
