#include "oci/platform.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::array<std::string_view, 14> kArchitectures{"386",     "amd64",   "arm",      "arm64",  "loong64",
                                                          "mips",    "mips64",  "mips64le", "mipsle", "ppc64",
                                                          "ppc64le", "riscv64", "s390x",    "wasm"};

bool is_word(std::string_view text) {
  return std::ranges::all_of(text,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; });
}

/// The 3 of "v3", and the 9 of "v9.2".
std::uint64_t level_of(std::string_view variant) {
  if (!variant.starts_with('v')) return 0;
  constexpr std::uint64_t kHighest = 20;
  return std::min(parse_unsigned(variant.substr(1, variant.find('.') - 1)).value_or(0), kHighest);
}

}  // namespace

Platform Platform::of(std::string_view os, std::string_view architecture, std::string_view variant) {
  Platform platform{to_lower(os), to_lower(architecture), to_lower(variant)};
  std::string& name = platform.architecture;
  std::string& level = platform.variant;
  if (!level.empty() && std::isdigit(static_cast<unsigned char>(level.front())) != 0) level.insert(0, "v");
  if (platform.os == "macos") platform.os = "darwin";
  if (name == "x86_64" || name == "x86-64") name = "amd64";
  if (name == "aarch64") name = "arm64";
  if (name == "i386") name = "386";
  if (name == "armhf" || name == "armel") {
    level = name == "armhf" ? "v7" : "v6";
    name = "arm";
  }
  if (name == "arm" && level.empty()) level = "v7";
  if ((name == "amd64" && level == "v1") || (name == "arm64" && (level == "v8" || level == "v8.0"))) level.clear();
  return platform;
}

Platform Platform::parse(std::string_view text) {
  text = trim(text);
  if (to_lower(text) == "local") return native();
  const std::vector<std::string_view> parts = split(text, '/');
  const bool well_formed = !parts.empty() && parts.size() <= 3 && std::ranges::all_of(parts, is_word) &&
                           std::cmp_equal(std::ranges::count(text, '/'), parts.size() - 1);
  if (well_formed && parts.size() > 1) return of(parts[0], parts[1], parts.size() > 2 ? parts[2] : "");
  if (well_formed) {
    if (to_lower(text) == "linux" || to_lower(text) == "windows") return of(text, native().architecture);
    Platform platform = of("linux", text);
    if (std::ranges::count(kArchitectures, platform.architecture) > 0) return platform;
  }
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a platform", text),
              Hint{"write OS/ARCH or OS/ARCH/VARIANT, such as linux/amd64 or linux/arm/v7"}};
}

Platform Platform::native() {
#if defined(__x86_64__)
  return of("linux", "amd64");
#elif defined(__aarch64__)
  return of("linux", "arm64");
#elif defined(__arm__)
  return of("linux", "arm");
#elif defined(__i386__)
  return of("linux", "386");
#elif defined(__powerpc64__)
  return of("linux", "ppc64le");
#elif defined(__s390x__)
  return of("linux", "s390x");
#elif defined(__riscv)
  return of("linux", "riscv64");
#elif defined(__loongarch64)
  return of("linux", "loong64");
#else
#error "this processor has no OCI architecture name here"
#endif
}

std::vector<Platform> Platform::fallbacks() const {
  std::vector<Platform> all{*this};
  const auto add = [&](std::string_view name, std::uint64_t highest, std::uint64_t lowest) {
    for (std::uint64_t level = highest; level >= lowest; --level) {
      Platform next = of(os, name, fmt::format("v{}", level));
      if (std::ranges::count(all, next) == 0) all.push_back(std::move(next));
    }
  };
  if (architecture == "amd64") {
    add("amd64", level_of(variant), 1);
    all.push_back(of(os, "386"));
  } else if (architecture == "arm64") {
    add("arm64", level_of(variant), 8);
    add("arm", 8, 5);
  } else if (architecture == "arm") {
    add("arm", level_of(variant), 5);
  }
  return all;
}

bool Platform::runs(const Platform& image) const { return std::ranges::count(fallbacks(), image) > 0; }

std::string to_string(const Platform& platform) {
  return fmt::format("{}/{}{}{}", platform.os, platform.architecture, platform.variant.empty() ? "" : "/",
                     platform.variant);
}

std::string to_string(const std::vector<Platform>& platforms, std::string_view separator) {
  std::vector<std::string> names;
  names.reserve(platforms.size());
  for (const Platform& platform : platforms) names.push_back(to_string(platform));
  return join(names, separator);
}

std::vector<Platform> parse_platforms(std::string_view text) {
  std::vector<Platform> platforms;
  for (const std::string_view part : split(text, ',')) {
    if (trim(part).empty()) continue;
    Platform platform = Platform::parse(part);
    if (std::ranges::count(platforms, platform) == 0) platforms.push_back(std::move(platform));
  }
  return platforms;
}

std::optional<std::size_t> best_match(const Platform& wanted, const std::vector<Platform>& offered) {
  for (const Platform& acceptable : wanted.fallbacks()) {
    const auto found = std::ranges::find(offered, acceptable);
    if (found != offered.end()) return found - offered.begin();
  }
  return std::nullopt;
}

}  // namespace headroom
