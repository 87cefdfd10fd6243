#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>

namespace headroom::test {

/// Makes tars and gzip streams of every odd shape, the same for the same seed.
class LayerGenerator {
 public:
  explicit LayerGenerator(std::uint64_t seed) : random_{seed} {}

  /// From 0 to `bound` - 1.
  std::size_t below(std::size_t bound) { return random_() % bound; }

  /// Words, which compress about as well as source code.
  std::string prose(std::size_t size);

  /// At least `size` bytes of plain, pax, GNU and sparse entries, with rubbish for padding and any kind of end.
  std::string tar(std::size_t size);

  /// As no real encoder would: several members with every header field, stored, fixed and dynamic blocks of any length,
  /// lopsided codes, matches taken at whim, and padding bits that are not zero.
  std::string gzip(std::string_view content);

 private:
  std::string file_content();
  std::string tar_entry(char type, const std::string& content);

  std::mt19937_64 random_;
};

}  // namespace headroom::test
