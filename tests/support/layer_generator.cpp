#include "tests/support/layer_generator.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <vector>

#include "base/fields.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

/// Written from RFC 1951 with none of the cache's tables, so that the two cannot share a mistake.
class Deflater {
 public:
  Deflater(LayerGenerator& dice, std::string& out) : dice_{dice}, out_{out} {}

  void deflate(std::string_view content) {
    std::size_t at = 0;
    for (bool last = false; !last;) {
      const std::size_t end = std::min(content.size(), at + dice_.below(dice_.below(4) == 0 ? 4 : 65536));
      last = end == content.size() && dice_.below(2) == 0;
      const auto type = static_cast<unsigned>(dice_.below(3));
      put(last ? 1 : 0, 1);
      put(type, 2);
      if (type == 0) {
        pad();
        put((end - at) | ~(end - at) << 16, 32);
        out_ += content.substr(at, end - at);
      } else {
        type == 1 ? choose_fixed_codes() : write_dynamic_codes();
        write_tokens(content, at, end);
      }
      at = end;
    }
    pad();
  }

 private:
  struct Code {
    std::vector<unsigned> lengths;
    std::vector<unsigned> reversed;
  };

  void put(std::uint64_t value, unsigned count) {
    bits_ |= (value & ((std::uint64_t{1} << count) - 1)) << count_;
    for (count_ += count; count_ >= 8; count_ -= 8, bits_ >>= 8) out_ += static_cast<char>(bits_);
  }
  void put(const Code& code, std::size_t symbol) { put(code.reversed[symbol], code.lengths[symbol]); }
  void pad() { put(dice_.below(256), -count_ % 8); }

  static Code code_of(const std::vector<unsigned>& lengths) {
    Code code{lengths, std::vector<unsigned>(lengths.size())};
    for (unsigned length = 1, next = 0; length <= 15; ++length, next *= 2) {
      for (std::size_t symbol = 0; symbol < lengths.size(); ++symbol) {
        if (lengths[symbol] != length) continue;
        for (unsigned bit = 0; bit < length; ++bit) code.reversed[symbol] |= (next >> bit & 1) << (length - 1 - bit);
        ++next;
      }
    }
    return code;
  }

  /// The leaves of a tree that grows at random.
  Code random_code(std::size_t symbols, unsigned longest) {
    std::vector<unsigned> lengths{1, 1};
    while (lengths.size() < symbols) {
      unsigned& leaf = lengths[dice_.below(lengths.size())];
      if (leaf < longest) lengths.push_back(unsigned{++leaf});
    }
    return code_of(lengths);
  }

  void choose_fixed_codes() {
    std::vector<unsigned> lengths(288, 8);
    std::fill_n(&lengths[144], 112, 9);
    std::fill_n(&lengths[256], 24, 7);
    literals_ = code_of(lengths);
    distances_ = code_of(std::vector<unsigned>(30, 5));
  }

  void write_dynamic_codes() {
    literals_ = random_code(286, 15);
    distances_ = random_code(30, 15);
    const Code lengths = random_code(19, 7);
    put(286 - 257, 5);
    put(30 - 1, 5);
    put(19 - 4, 4);
    for (const int symbol : {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15})
      put(lengths.lengths[symbol], 3);
    for (const Code* code : {&literals_, &distances_}) {
      for (const unsigned length : code->lengths) put(lengths, length);
    }
  }

  /// Lengths and distances both keep their top bits in the symbol and the rest as extra bits.
  void put_ranged(const Code& code, std::size_t first_symbol, std::size_t value, int top_bits) {
    const auto extra = static_cast<unsigned>(std::max(static_cast<int>(std::bit_width(value)) - top_bits, 0));
    put(code, first_symbol + (extra << (top_bits - 1)) + (value >> extra));
    put(value, extra);
  }

  void write_tokens(std::string_view content, std::size_t at, std::size_t end) {
    const char* const bytes = content.data();
    while (at < end) {
      std::uint32_t ahead = 0;
      std::memcpy(&ahead, bytes + at, std::min<std::size_t>(3, end - at));
      const std::size_t from = std::exchange(seen_[ahead % seen_.size()], at);
      std::size_t length = 0;
      if (from < at && at - from <= 32768) {
        while (length < 258 && at + length < end && bytes[from + length] == bytes[at + length]) ++length;
      }
      if (length < 3 || dice_.below(50) == 0) {
        put(literals_, static_cast<unsigned char>(bytes[at++]));
        continue;
      }
      length == 258 ? put(literals_, 285) : put_ranged(literals_, 257, length - 3, 3);
      put_ranged(distances_, 0, at - from - 1, 2);
      at += length;
    }
    put(literals_, 256);
  }

  LayerGenerator& dice_;
  std::string& out_;
  std::uint64_t bits_ = 0;
  unsigned count_ = 0;
  Code literals_;
  Code distances_;
  std::vector<std::size_t> seen_ = std::vector<std::size_t>(65521);
};

}  // namespace

std::string LayerGenerator::prose(std::size_t size) {
  static const std::vector<std::string> words = [] {
    LayerGenerator dice{0};
    std::vector<std::string> made(2000);
    for (std::string& word : made) {
      for (std::size_t left = 2 + dice.below(9); left > 0; --left) word += static_cast<char>('a' + dice.below(26));
      word += ' ';
    }
    return made;
  }();
  std::string text;
  while (text.size() < size) text += words[below(1 + below(words.size()))];
  return text.substr(0, size);
}

std::string LayerGenerator::file_content() {
  const std::size_t size = below(std::size_t{4} << below(20));
  const std::size_t kind = below(6);
  return kind == 0 ? noise({size}, random_()) : kind == 1 ? std::string(size, '\0') : prose(size);
}

std::string LayerGenerator::tar_entry(char type, const std::string& content) {
  std::string header(512, '\0');
  const auto set = [&](std::size_t offset, const std::string& text) { header.replace(offset, text.size(), text); };
  set(0, prose(1 + below(99)));
  set(124, fmt::format("{:011o}", content.size()));
  if (below(10) == 0) {
    std::string size;
    put_fixed(size, content.size(), 8);
    set(124, std::string{"\x80\0\0\0", 4} + std::string{size.rbegin(), size.rend()});
  }
  set(148, "        " + std::string{type});
  set(257, "ustar");
  header[482] = type == 'S' ? 1 : 0;
  const auto add = [](unsigned sum, char byte) { return sum + static_cast<unsigned char>(byte); };
  set(148, fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0U, add)) + '\0');
  if (type == 'S') header += prose(504) + std::string(8, '\0');
  return header + content + std::string(-content.size() % 512, below(5) == 0 ? '?' : '\0');
}

std::string LayerGenerator::tar(std::size_t size) {
  std::string tar;
  while (tar.size() < size) {
    const char type = "00000000xgLKS25"[below(15)];
    tar += tar_entry(type, type == '2' || type == '5'   ? ""
                           : type == '0' || type == 'S' ? file_content()
                                                        : prose(below(900)));
    if (below(200) == 0) tar += prose(below(2000));  // From here on it is no tar.
  }
  const std::size_t end = below(3);
  if (end == 0) return tar.substr(0, size + below(tar.size() - size + 1));
  return tar + (end == 1 ? std::string(below(12000), '\0') : std::string(1024, '\0') + prose(below(5000)));
}

std::string LayerGenerator::gzip(std::string_view content) {
  std::string out;
  do {
    const std::string_view member = content.substr(0, below(2) == 0 ? content.size() : below(content.size() + 1));
    content.remove_prefix(member.size());
    const std::size_t flags = below(32);
    std::string header = "\x1f\x8b\x08" + std::string{static_cast<char>(flags)} + prose(6);
    if ((flags & 4) != 0) header += std::string{"\x2c\x01"} + noise({300}, random_());
    if ((flags & 8) != 0) header += prose(below(80)) + '\0';
    if ((flags & 16) != 0) header += prose(below(800)) + '\0';
    if ((flags & 2) != 0) put_fixed(header, checksum(header), 2);
    out += header;
    Deflater{*this, out}.deflate(member);
    put_fixed(out, checksum(member), 4);
    put_fixed(out, member.size(), 4);
  } while (!content.empty());
  return out + std::string(below(3) == 0 ? below(600) : 0, '\0');
}

}  // namespace headroom::test
