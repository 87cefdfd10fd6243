#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headroom {

/// `a - b`, or zero where that would be negative.
constexpr std::uint64_t excess(std::uint64_t a, std::uint64_t b) { return a > b ? a - b : 0; }

/// A number of bytes. Subtraction stops at zero.
struct Bytes {
  std::uint64_t count = 0;

  auto operator<=>(const Bytes&) const = default;
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return {a.count + b.count}; }
  friend constexpr Bytes operator-(Bytes a, Bytes b) { return {excess(a.count, b.count)}; }
  friend constexpr Bytes operator*(Bytes a, std::uint64_t times) { return {a.count * times}; }
  constexpr Bytes& operator+=(Bytes more) { return *this = *this + more; }
  constexpr Bytes& operator-=(Bytes less) { return *this = *this - less; }

  constexpr double real() const { return static_cast<double>(count); }
  constexpr Bytes scaled(double factor) const { return {static_cast<std::uint64_t>(real() * factor)}; }
};

constexpr Bytes kib(std::uint64_t n) { return {n << 10}; }
constexpr Bytes mib(std::uint64_t n) { return {n << 20}; }
constexpr Bytes gib(std::uint64_t n) { return {n << 30}; }

/// The two things that a filesystem runs out of. Subtraction stops at zero in each.
struct Space {
  Bytes bytes;
  std::uint64_t inodes = 0;

  bool operator==(const Space&) const = default;
  friend constexpr Space operator+(Space a, Space b) { return {a.bytes + b.bytes, a.inodes + b.inodes}; }
  friend constexpr Space operator-(Space a, Space b) { return {a.bytes - b.bytes, excess(a.inodes, b.inodes)}; }
  constexpr Space& operator+=(Space more) { return *this = *this + more; }
  constexpr Space& operator-=(Space less) { return *this = *this - less; }

  constexpr bool empty() const { return bytes.count == 0 && inodes == 0; }
  constexpr bool covers(Space other) const { return bytes >= other.bytes && inodes >= other.inodes; }
};

/// Figure by figure.
constexpr Space larger_of(Space a, Space b) { return a + (b - a); }
constexpr Space smaller_of(Space a, Space b) { return a - (a - b); }

/// A quantity as people state it: a number of bytes or inodes, or a share of the filesystem's total.
struct Amount {
  std::uint64_t absolute = 0;
  std::optional<double> percent;

  std::uint64_t of(std::uint64_t total) const;
  Bytes of(Bytes total) const { return {of(total.count)}; }
};

/// Reads "42GB", "42 GiB", "42g", "500Mi" or "1.5T", in any letter case. Throws a usage error.
Bytes parse_bytes(std::string_view text);

/// Reads a size or a percentage.
Amount parse_size(std::string_view text);

/// Reads a count of inodes, "100000", "100k" or "2M" (powers of ten), or a percentage.
Amount parse_count(std::string_view text);

/// "1.5 GiB"
std::string to_string(Bytes bytes);

}  // namespace headroom
