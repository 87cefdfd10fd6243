#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// What an image runs on. Every function here returns the normal form, so `==` compares meanings.
struct Platform {
  std::string os;
  std::string architecture;
  std::string variant;

  /// The normal form: `x86_64` is `amd64`, `arm64/v8` is `arm64`, `arm` is `arm/v7`.
  static Platform of(std::string_view os, std::string_view architecture, std::string_view variant = {});
  /// Reads "linux/arm/v7", "arm64" (on Linux) or "local". Throws a usage error.
  static Platform parse(std::string_view text);
  /// The platform that this program was built for.
  static Platform native();

  /// This platform, then those whose images also run on it, best first.
  std::vector<Platform> fallbacks() const;
  /// Whether a machine of this platform runs images of `image` without an emulator, and a pull would take them.
  bool runs(const Platform& image) const;

  auto operator<=>(const Platform&) const = default;
};

/// "linux/arm/v7"
std::string to_string(const Platform& platform);
/// "linux/amd64, linux/arm64"
std::string to_string(const std::vector<Platform>& platforms, std::string_view separator = ", ");

/// Reads a list separated by commas, and keeps the first of any that mean the same.
std::vector<Platform> parse_platforms(std::string_view text);

/// The position of the one that a pull for `wanted` takes.
std::optional<std::size_t> best_match(const Platform& wanted, const std::vector<Platform>& offered);

}  // namespace headroom
