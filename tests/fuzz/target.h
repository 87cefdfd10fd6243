#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "store/disk.h"

/// Fuzz targets for the parsers. scripts/fuzz runs them under libFuzzer, and a unit test runs them on mutated seeds.
namespace headroom::fuzz {

struct Target {
  std::vector<std::string> seeds;  ///< Sound inputs.
  /// Takes any bytes, and returns whether the parser accepted them. Throws only if it found a fault.
  std::function<bool(std::string_view)> run;
};

Target bolt();
Target deflate();
Target dockerfile();
Target history();
Target packs();
Target recipes();
Target references();
Target sizes();
Target tar();

inline const std::map<std::string, Target (*)()> kTargets{
    {"bolt", bolt},   {"deflate", deflate}, {"dockerfile", dockerfile}, {"history", history},
    {"packs", packs}, {"recipes", recipes}, {"references", references}, {"sizes", sizes},
    {"tar", tar}};

inline void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error{std::string{"it is not so that "} + claim};
}

/// The result of `parse`, or nothing if it throws an error of this kind. Any other exception is a fault.
template <typename Parse>
auto unless_refused(ErrorKind kind, Parse parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Error& error) {
    if (error.kind() != kind) throw;
    return std::nullopt;
  }
}

/// A file that exists only in memory.
cache::File file_of(std::string_view content);

/// An input that has several parts keeps them between marks, so that a mutation can change the length of each.
std::string join_parts(const std::vector<std::string>& parts);
/// Always `count` of them. Those that the input lacks are empty.
std::vector<std::string_view> parts_of(std::string_view input, std::size_t count);

}  // namespace headroom::fuzz
