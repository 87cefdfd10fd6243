#include "base/bytes.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::string_view kPrefixes = "kmgtp";
constexpr long double kLargest = 0x1p62L;

std::optional<long double> byte_factor(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = kPrefixes.find(unit.front());
  if (power == std::string_view::npos) return std::nullopt;
  unit.remove_prefix(1);
  if (unit == "b") return std::pow(1000.0L, power + 1);
  if (unit.empty() || unit == "i" || unit == "ib") return std::pow(1024.0L, power + 1);
  return std::nullopt;
}

std::optional<long double> count_factor(std::string_view unit) {
  if (unit.empty()) return 1;
  if (unit == "k") return 1e3;
  if (unit == "m") return 1e6;
  return std::nullopt;
}

std::optional<Amount> read_amount(std::string_view text, std::optional<long double> (*factor_of)(std::string_view)) {
  const std::optional<Quantity> quantity = take_quantity(text);
  if (!quantity || !text.empty()) return std::nullopt;
  if (quantity->unit == "%") {
    if (quantity->number > 100) return std::nullopt;
    return Amount{.percent = static_cast<double>(quantity->number)};
  }
  const std::optional<long double> factor = factor_of(quantity->unit);
  if (!factor || quantity->number * *factor > kLargest) return std::nullopt;
  // "0.15" and "1.000" are more likely a share and a thousand than what they say.
  if (*factor == 1 && quantity->has_point) return std::nullopt;
  return Amount{.absolute = static_cast<std::uint64_t>(std::llround(quantity->number * *factor))};
}

}  // namespace

std::uint64_t Amount::of(std::uint64_t total) const {
  return percent ? static_cast<std::uint64_t>(static_cast<double>(total) * *percent / 100) : absolute;
}

Bytes parse_bytes(std::string_view text) {
  const std::optional<Amount> amount = read_amount(text, byte_factor);
  if (amount && !amount->percent) return {amount->absolute};
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a size", text), Hint{"write it like 42GB, 500MiB or 1.5T"}};
}

Amount parse_size(std::string_view text) {
  if (const std::optional<Amount> amount = read_amount(text, byte_factor)) return *amount;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a size", text),
              Hint{"write it like 42GB, 500MiB, 1.5T or 15%"}};
}

Amount parse_count(std::string_view text) {
  if (const std::optional<Amount> amount = read_amount(text, count_factor)) return *amount;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a count", text), Hint{"write it like 100000, 100k or 10%"}};
}

std::string to_string(Bytes bytes) {
  if (bytes < kib(1)) return fmt::format("{} B", bytes.count);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB"};
  double value = bytes.real() / 1024;
  std::size_t unit = 0;
  for (; value >= 1023.95 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, kUnits.at(unit));
}

}  // namespace headroom
