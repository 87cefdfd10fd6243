#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "oci/deflate.h"

namespace headroom {

/// A decoded byte. Values from 256 up stand for the bytes of the window that lay before the sample, oldest first.
using Symbol = std::uint16_t;

/// What a piece of a gzip stream decodes to.
struct DeflateSample {
  std::uint64_t bits_read = 0;
  std::uint64_t length = 0;     ///< Of what those bits decode to.
  std::vector<Symbol> symbols;  ///< The first few million of them.
  bool joins_members = false;   ///< One gzip member ends in the sample and another begins.

  double ratio() const { return static_cast<double>(length) * 8 / static_cast<double>(bits_read); }
};

/// Decodes from the start of a gzip stream. Nothing if `data` is no such start.
std::optional<DeflateSample> sample_gzip_start(std::string_view data);

/// Decodes bytes cut from anywhere in a gzip stream, beginning at the first block that starts in them. Lengths need no
/// window, so they are exact. Nothing if no block starts there.
std::optional<DeflateSample> sample_gzip_middle(std::string_view data);

}  // namespace headroom
