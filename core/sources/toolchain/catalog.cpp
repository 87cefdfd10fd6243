#include "core/sources/toolchain/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

using enum Toolchain::Missed;

// Nothing here is needed by the runner, by Docker or by the system. docs/hosted.md has the same list.
constexpr auto kToolchains = std::to_array<Toolchain>({
    {"codeql", "/opt/hostedtoolcache/CodeQL/*/*", fetched_again},
    {"go", "/opt/hostedtoolcache/go/*/*", fetched_again},
    {"node", "/opt/hostedtoolcache/node/*/*", fetched_again},
    {"pypy", "/opt/hostedtoolcache/PyPy/*/*", fetched_again},
    {"python", "/opt/hostedtoolcache/Python/*/*", fetched_again},
    {"ruby", "/opt/hostedtoolcache/Ruby/*/*", fetched_again},
    {"android", "/usr/local/lib/android", rarely},
    {"haskell", "/usr/local/.ghcup", rarely},
    {"julia", "/usr/local/julia*", rarely},
    {"powershell-modules", "/usr/local/share/powershell", rarely},
    {"powershell-modules", "/usr/share/az_*", rarely},
    {"swift", "/usr/share/swift", rarely},
    {"browsers", "/opt/google/chrome", sometimes},
    {"browsers", "/opt/microsoft/msedge", sometimes},
    {"browsers", "/usr/local/share/chromium", sometimes},
    {"dotnet", "/usr/share/dotnet", sometimes},
    {"homebrew", "/home/linuxbrew/.linuxbrew", sometimes},
    {"java", "/usr/lib/jvm/temurin-*", sometimes},
    {"miniconda", "/usr/share/miniconda", sometimes},
    {"rust", "/home/runner/.rustup", sometimes},
    {"vcpkg", "/usr/local/share/vcpkg", sometimes},
    {"azure-cli", "/opt/az", often},
    {"gcloud", "/usr/lib/google-cloud-sdk", often},
});

/// By `Toolchain::Missed`.
constexpr std::array kSecondsIfMissed{1.0, 3.0, 30.0, 150.0};
constexpr double kFilesDeletedPerSecond = 20000;

}  // namespace

std::span<const Toolchain> toolchains() { return kToolchains; }

std::vector<std::string> toolchain_names() {
  std::set<std::string> names;
  for (const Toolchain& toolchain : kToolchains) names.emplace(toolchain.name);
  return {names.begin(), names.end()};
}

std::string parse_toolchain_name(const std::string& text) {
  std::string name = to_lower(trim(text));
  if (std::ranges::count(kToolchains, name, &Toolchain::name) > 0) return name;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is no toolchain", text),
              Hint{"use one of " + join(toolchain_names(), ", ")}};
}

double toolchain_loss(std::string_view name, std::uint64_t files) {
  const auto* found = std::ranges::find(kToolchains, name, &Toolchain::name);
  const Toolchain::Missed missed = found == kToolchains.end() ? often : found->missed;
  return kSecondsIfMissed.at(static_cast<std::size_t>(missed)) + static_cast<double>(files) / kFilesDeletedPerSecond;
}

}  // namespace headroom
