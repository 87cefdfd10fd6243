#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// A version of a Python package, in the order of PEP 440.
struct PackageVersion {
  std::vector<std::uint64_t> release;      ///< The epoch first, and without closing zeros.
  std::array<std::int64_t, 4> stage = {};  ///< Its kind of pre-release and that one's number, then `post` and `dev`.
  std::string local;

  static std::optional<PackageVersion> parse(std::string_view text);

  bool is_prerelease() const;
  /// Whether it meets all of a list such as ">=1.2,!=1.3.*". A clause that cannot be read rules nothing out.
  bool meets(std::string_view specifiers) const;

  bool operator==(const PackageVersion&) const = default;
  bool operator<(const PackageVersion& other) const;
};

/// Whether a list of specifiers asks for a pre-release by naming one.
bool names_prerelease(std::string_view specifiers);

}  // namespace headroom
