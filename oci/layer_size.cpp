#include "oci/layer_size.h"

#include <zstd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/parallel.h"
#include "oci/deflate_sample.h"
#include "oci/tar_sample.h"

namespace headroom {
namespace {

/// Longer than the deflate blocks of common encoders, so that one starts in nearly every piece.
constexpr Bytes kPiece = kib(64);
constexpr Bytes kReadWhole = kib(256);
constexpr std::size_t kThreads = 6;
constexpr double kWrap = 4294967296.0;
/// For when no sample shows the entries: about what a distribution's base image has.
constexpr double kUsualRounding = 0.09;
constexpr double kUsualBytesPerEntry = 24 * 1024;

Bytes to_bytes(double count) { return {static_cast<std::uint64_t>(std::max(count, 0.0))}; }

/// How many pieces of a blob may be read.
std::size_t piece_budget(Bytes compressed) {
  return std::clamp<std::size_t>(compressed.scaled(0.0095).count / kPiece.count, 14, 2048);
}

/// What one compressed byte turns into, at some place in a blob.
struct Density {
  double tar = 0;
  double entries = 0;
  double rounding = 0;

  static Density of(double ratio, std::span<const Symbol> symbols) {
    const TarSample seen = sample_tar(symbols);
    const double scale = ratio / static_cast<double>(std::max<std::size_t>(symbols.size(), 1));
    return {ratio, seen.entries * scale, seen.rounding * scale};
  }
  static Density of(double ratio, std::string_view plain) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(plain.data());
    return of(ratio, std::vector<Symbol>(bytes, bytes + plain.size()));
  }
  static Density of(const DeflateSample& sample) { return of(sample.ratio(), sample.symbols); }
};

LayerSize sized(LayerSize::Basis basis, double tar, double low, double high, const Density& density) {
  const double entries = std::ceil(tar * density.entries / density.tar);
  return {basis, to_bytes(tar), to_bytes(low), to_bytes(high),
          Space{to_bytes(tar + tar * density.rounding / density.tar), static_cast<std::uint64_t>(entries)}};
}

LayerSize exactly(double tar, const Density& density) { return sized(LayerSize::Basis::exact, tar, tar, tar, density); }

/// The start of a layer says little about the rest, so the range is wide, and the usual entries count for half.
LayerSize from_start_only(Bytes compressed, Density start, std::optional<double> known_length) {
  start.entries = (start.entries + start.tar / kUsualBytesPerEntry) / 2;
  start.rounding = (start.rounding + start.tar * kUsualRounding) / 2;
  if (known_length) return exactly(*known_length, start);
  const double tar = compressed.real() * start.tar;
  const double high = std::max(tar * 1.5, assume_layer(compressed).tar.real());
  return sized(LayerSize::Basis::sampled, tar, std::min(tar, compressed.real()), high, start);
}

LayerSize size_zstd(Bytes compressed, std::string_view start) {
  constexpr std::size_t kKept = 4 << 20;
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string kept;
  std::string buffer(ZSTD_DStreamOutSize(), '\0');
  double length = 0;
  std::size_t consumed = 0;
  std::size_t wanted = 1;
  // The input goes in small steps, so that `consumed` stops near the end of the last whole block.
  for (ZSTD_inBuffer in{start.data(), 0, 0}; length < kWrap;) {
    in.size = std::min(start.size(), in.pos + 1024);
    ZSTD_outBuffer out{buffer.data(), buffer.size(), 0};
    if (in.pos == start.size() && wanted == 0) break;
    wanted = ZSTD_decompressStream(context.get(), &out, &in);
    if (ZSTD_isError(wanted) != 0 || (out.pos == 0 && in.pos == start.size())) break;
    if (out.pos > 0) consumed = in.pos;
    length += static_cast<double>(out.pos);
    if (kept.size() < kKept) kept.append(buffer, 0, out.pos);
  }
  if (length == 0) return assume_layer(compressed);
  const Density density = Density::of(length / static_cast<double>(consumed), kept);
  if (start.size() == compressed.count && wanted == 0) return exactly(length, density);
  // A first frame that is too short for the blob is one of many.
  const auto stated = ZSTD_getFrameContentSize(start.data(), start.size());
  const bool whole = stated < ZSTD_CONTENTSIZE_ERROR && static_cast<double>(stated) >= compressed.real() * 0.99 &&
                     static_cast<double>(stated) > length;
  return from_start_only(compressed, density, whole ? std::optional{static_cast<double>(stated)} : std::nullopt);
}

/// Densities along a gzip or plain blob, and what they add up to.
class Profile {
 public:
  Profile(Bytes compressed, bool gzip, const RangeReader& read) : compressed_{compressed}, gzip_{gzip}, read_{read} {}

  void add(std::uint64_t offset, std::string_view piece) {
    std::optional<DeflateSample> sample;
    if (gzip_) sample = offset == 0 ? sample_gzip_start(piece) : sample_gzip_middle(piece);
    std::optional<Density> density;
    if (sample || !gzip_) density = sample ? Density::of(*sample) : Density::of(1, piece);
    const std::scoped_lock lock{mutex_};
    tried_.push_back(offset);
    if (density) densities_[offset] = *density;
    many_members_ |= sample && sample->joins_members;
  }

  void read_at(const std::vector<std::uint64_t>& offsets) {
    parallel_for(offsets.size(), kThreads,
                 [&](std::size_t i) { add(offsets[i], read_(offsets[i], kPiece).value_or("")); });
  }

  /// Reads up to `count` more pieces, where they can change the total the most.
  bool refine(std::size_t count) {
    std::ranges::sort(tried_);
    std::vector<std::pair<double, std::uint64_t>> gaps;
    for (std::size_t i = 1; i < tried_.size(); ++i) {
      const std::uint64_t width = tried_[i] - tried_[i - 1];
      if (width < 2 * kPiece.count) continue;
      const auto after = densities_.lower_bound(tried_[i]);
      const double left = std::prev(after)->second.tar;
      const double change = after == densities_.end() ? 0 : std::abs(after->second.tar - left);
      gaps.emplace_back(static_cast<double>(width) * (change + left / 4), tried_[i - 1] + width / 2);
    }
    std::ranges::sort(gaps, std::greater{});
    std::vector<std::uint64_t> offsets;
    for (std::size_t i = 0; i < std::min(count, gaps.size()); ++i) offsets.push_back(gaps[i].second);
    read_at(offsets);
    return !offsets.empty();
  }

  struct Total {
    Density sum;
    double error = 0;  ///< The standard error of `sum.tar`.
    double least_ratio = 0;
  };

  /// A piece stands for the bytes that are nearer to it than to any other. The two ends, where a tar is least
  /// typical, stand for little more than themselves once there are pieces between them.
  Total total() const {
    Total total{.least_ratio = densities_.begin()->second.tar};
    const auto weigh = [&](const Density& density, double width) {
      total.sum.tar += density.tar * width;
      total.sum.entries += density.entries * width;
      total.sum.rounding += density.rounding * width;
    };
    for (auto left = densities_.begin(); left != densities_.end(); ++left) {
      const auto right = std::next(left);
      total.least_ratio = std::min(total.least_ratio, left->second.tar);
      if (right == densities_.end()) {
        weigh(left->second, static_cast<double>(compressed_.count - left->first));
        break;
      }
      const auto width = static_cast<double>(right->first - left->first);
      const double end_share = densities_.size() > 2 ? std::min(width / 2, kPiece.real()) : width / 2;
      const bool last = right->first + kPiece.count >= compressed_.count;
      const double share = left->first == 0 ? end_share : last ? width - end_share : width / 2;
      weigh(left->second, share);
      weigh(right->second, width - share);
      total.error = std::hypot(total.error, width * (left->second.tar - right->second.tar) / std::sqrt(2.0));
    }
    return total;
  }

  bool empty() const { return densities_.empty(); }
  std::size_t pieces_read() const { return tried_.size(); }
  bool many_members() const { return many_members_; }

 private:
  Bytes compressed_;
  bool gzip_;
  const RangeReader& read_;
  std::mutex mutex_;
  std::vector<std::uint64_t> tried_;
  std::map<std::uint64_t, Density> densities_;
  bool many_members_ = false;
};

struct Reading {
  LayerSize size;
  bool settled = false;  ///< More pieces would not change it.
};

/// A gzip trailer holds the last member's length, modulo 2^32. The samples say which multiple to add, and whether the
/// last member can be the only one.
Reading interpret(Bytes compressed, std::uint32_t trailer, const Profile& profile) {
  const auto [sum, error, least_ratio] = profile.total();
  const double margin = 3 * error + 0.02 * sum.tar;
  const double fewest_wraps = std::max(0.0, std::ceil((compressed.real() * 0.99 - trailer) / kWrap));
  const auto nearest = [&](double length) {
    return trailer + kWrap * std::max(fewest_wraps, std::round((length - trailer) / kWrap));
  };
  // A run of zeros takes a thousandth of its length in the blob and can lie between the samples, so they err low.
  const double likely = sum.tar * 1.04;
  const double length = nearest(likely);
  const bool too_short = length < 0.6 * least_ratio * compressed.real();
  const bool too_long = length > trailer && length > 2 * (sum.tar + margin);
  if (profile.many_members() || too_short || too_long) {
    const double wide = margin + 0.1 * sum.tar;
    return {sized(LayerSize::Basis::sampled, sum.tar, std::max(sum.tar - wide, std::min(sum.tar, compressed.real())),
                  sum.tar + wide, sum),
            profile.many_members()};
  }
  const double low = nearest(sum.tar - margin);
  const double high = nearest(likely + margin);
  if (low != high) return {sized(LayerSize::Basis::sampled, length, low, high, sum)};
  // Far more than the samples explain: a stretch between them is very compressible, and may hide a multiple.
  return {exactly(length, sum), length < 2 * (sum.tar + margin)};
}

std::uint32_t trailer_of(std::string_view tail) {
  std::uint32_t length = 0;
  for (std::size_t i = 1; i <= 4; ++i) length = length << 8 | static_cast<unsigned char>(tail[tail.size() - i]);
  return length;
}

/// The middles of equal stretches: about one piece for each megabyte, and at most two thirds of the budget.
std::vector<std::uint64_t> first_offsets(Bytes compressed) {
  const std::size_t most = std::min<std::size_t>(piece_budget(compressed) * 2 / 3, 32);
  const std::size_t count = std::clamp<std::size_t>(compressed.count / mib(1).count, 2, most);
  std::vector<std::uint64_t> offsets;
  for (std::size_t i = 0; i < count; ++i) offsets.push_back((compressed - kPiece).count / (2 * count) * (2 * i + 1));
  return offsets;
}

LayerSize size_by_pieces(Bytes compressed, bool gzip, std::string_view start, std::string_view tail,
                         const RangeReader& read) {
  Profile profile{compressed, gzip, read};
  profile.add(0, start);
  if (profile.empty()) return assume_layer(compressed);
  profile.add((compressed - kPiece).count, tail);
  profile.read_at(first_offsets(compressed));
  if (!gzip) return exactly(compressed.real(), profile.total().sum);
  while (true) {
    const Reading reading = interpret(compressed, trailer_of(tail), profile);
    const std::size_t left = piece_budget(compressed) - profile.pieces_read();
    const std::size_t step = std::clamp<std::size_t>(profile.pieces_read() / 4, 1, left + 1);
    if (reading.settled || !profile.refine(std::min(step, left))) return reading.size;
  }
}

}  // namespace

LayerSize assume_layer(Bytes compressed) {
  // Over 610 layers of official images, the median ratio is 2.8 and the 95th percentile 4.3.
  const double size = compressed.real();
  return sized(LayerSize::Basis::assumed, size * 2.8, size, size * 4.3, {1, 1 / kUsualBytesPerEntry, kUsualRounding});
}

double compressed_share(std::string_view data) {
  // On pieces no longer than twice its window, deflate and zstd come out much alike.
  std::string packed(ZSTD_compressBound(data.size()), '\0');
  const std::size_t length = ZSTD_compress(packed.data(), packed.size(), data.data(), data.size(), 3);
  return length < data.size() ? static_cast<double>(length) / static_cast<double>(data.size()) : 1;
}

LayerSize probe_layer(Bytes compressed, const RangeReader& read) {
  if (compressed.count == 0) return exactly(0, {.tar = 1});
  const bool whole = compressed <= kReadWhole;
  const std::string start = read(0, whole ? compressed : kPiece).value_or("");
  const auto longer_start = [&] {
    const Bytes length =
        std::min({kPiece * (piece_budget(compressed) - 3), compressed.scaled(0.25) + kReadWhole, mib(8)});
    return whole ? start : read(0, std::min(length, compressed)).value_or("");
  };
  if (start.starts_with("\x28\xb5\x2f\xfd")) return size_zstd(compressed, longer_start());
  const bool gzip = start.starts_with("\x1f\x8b");
  const bool tar = !gzip && start.size() >= 512 && (start.compare(257, 5, "ustar") == 0 || start.front() == '\0');
  if (!gzip && !tar) return assume_layer(compressed);
  if (!whole) {
    const std::optional<std::string> tail = read((compressed - kPiece).count, kPiece);
    if (tail && tail->size() == kPiece.count) return size_by_pieces(compressed, gzip, start, *tail, read);
  }
  if (tar) return exactly(compressed.real(), Density::of(1, start));
  const std::optional<DeflateSample> sample = sample_gzip_start(longer_start());
  if (!sample) return assume_layer(compressed);
  if (whole) return exactly(static_cast<double>(sample->length), Density::of(*sample));
  return from_start_only(compressed, Density::of(*sample), std::nullopt);
}

}  // namespace headroom
