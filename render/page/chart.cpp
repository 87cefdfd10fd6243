#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "render/markup.h"
#include "render/page/parts.h"

namespace headroom::page {
namespace {

using namespace std::chrono_literals;

constexpr double kLeft = 72;
constexpr double kRight = 1000;
constexpr double kTop = 16;
constexpr double kBottom = 196;
constexpr int kDivisions = 4;

class Chart {
 public:
  Chart(const Overview::Disk& disk, TimePoint since)
      : disk_{disk}, capacity_{std::max(disk.filesystem.used.bytes + disk.filesystem.available.bytes, Bytes{1})} {
    std::ranges::copy_if(disk.timeline, std::back_inserter(samples_),
                         [&](const DiskSample& sample) { return sample.time >= since; });
    if (samples_.empty()) samples_.push_back({wall_time(), {}, disk.filesystem.used.bytes, disk.account.by_kind()});
    // A single moment is drawn as a minute.
    if (samples_.back().time - samples_.front().time < 1s) {
      samples_.insert(samples_.begin(), samples_.front());
      samples_.front().time -= 1min;
    }
  }

  std::string html(Palette& palette) const {
    std::string legend;
    const std::string drawn = areas(palette, legend);
    return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Use of {} over time">{}{}{}{}{}</svg>)"
                       R"(<ul class="legend">{}<li>&#9660; prune</ul>)",
                       kRight, kBottom + 22, markup_text(disk_.filesystem.mount.native()), axes(), drawn,
                       watermark(disk_.low.bytes, "bad", "low watermark: a prune starts", -4),
                       watermark(disk_.high.bytes, "warn", "high watermark: it stops", 14), prunes(), legend);
  }

 private:
  double x(TimePoint time) const {
    return kLeft + (kRight - kLeft) * to_seconds(time - samples_.front().time) /
                       to_seconds(samples_.back().time - samples_.front().time);
  }

  double y(double bytes) const { return kBottom - (kBottom - kTop) * std::min(bytes / capacity_.real(), 1.0); }

  std::string axes() const {
    std::string svg;
    const Duration span = samples_.back().time - samples_.front().time;
    for (int i = 0; i <= kDivisions; ++i) {
      const Bytes level = capacity_.scaled(static_cast<double>(i) / kDivisions);
      const TimePoint time = samples_.front().time + span / kDivisions * i;
      svg += fmt::format(
          R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5}</text>)", kLeft,
          y(level.real()), kRight, kLeft - 6, y(level.real()) + 4, to_string(level));
      svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="{}">{}</text>)", x(time), kBottom + 17,
                         i == 0            ? "start"
                         : i == kDivisions ? "end"
                                           : "middle",
                         span < 1h ? to_rfc3339(time).substr(11, 8) : minute_text(time).substr(5));
    }
    return svg;
  }

  /// The area below `heights`. Higher ones are drawn first, so that what shows of each is its own band.
  std::string area(const std::vector<double>& heights, std::string_view css, std::string_view name) const {
    std::string points = fmt::format("{},{}", kLeft, kBottom);
    for (std::size_t i = 0; i < samples_.size(); ++i)
      points += fmt::format(" {:.1f},{:.1f}", x(samples_[i].time), y(heights[i]));
    return fmt::format(R"(<polygon class="{}" points="{} {},{}"><title>{}</title></polygon>)", css, points, kRight,
                       kBottom, markup_text(name));
  }

  /// Owners are counted as if they shared nothing, so where they add up to more than is used, all are scaled down.
  static double height_of(const DiskSample& sample, const std::string& kind) {
    if (!sample.owners.contains(kind)) return 0;
    Bytes all;
    for (const auto& [name, bytes] : sample.owners) all += bytes;
    return sample.owners.at(kind).real() * (all > sample.used ? sample.used.real() / all.real() : 1);
  }

  std::string areas(Palette& palette, std::string& legend) const {
    std::map<std::string, Bytes> largest;
    for (const DiskSample& sample : samples_) {
      for (const auto& [kind, bytes] : sample.owners) largest[kind] = std::max(largest[kind], bytes);
    }
    std::vector<std::pair<std::string, Bytes>> kinds{largest.begin(), largest.end()};
    std::ranges::stable_sort(kinds, std::greater{}, [](const auto& entry) { return entry.second; });

    std::string svg;
    std::vector<double> heights(samples_.size());
    std::map<std::string, Bytes> now = disk_.account.by_kind();
    const auto stack = [&](const std::string& css, const std::string& name, Bytes size) {
      svg.insert(0, area(heights, css, name));
      legend += fmt::format(R"(<li><i class="{}"></i>{} <small>{}</small>)", css, markup_text(name), to_string(size));
    };
    for (const auto& [kind, most] : kinds) {
      for (std::size_t i = 0; i < samples_.size(); ++i) heights[i] += height_of(samples_[i], kind);
      stack(palette.class_of(kind), kind, now[kind]);
    }
    std::ranges::transform(samples_, heights.begin(), [](const DiskSample& sample) { return sample.used.real(); });
    stack("other", "unaccounted", {static_cast<std::uint64_t>(std::max<std::int64_t>(disk_.account.unaccounted, 0))});
    return svg;
  }

  std::string watermark(Bytes available, std::string_view css, std::string_view label, double offset) const {
    if (!disk_.filesystem.watched) return {};
    const double level = y((capacity_ - available).real());
    return fmt::format(
        R"(<path class="mark {0}" d="M{1} {2:.1f}H{3}"/><text class="{0}" x="{4}" y="{5:.1f}">{6}</text>)", css, kLeft,
        level, kRight, kLeft + 6, level + offset, label);
  }

  std::string prunes() const {
    std::string svg;
    for (const PruneMark& mark : disk_.prunes) {
      if (mark.to < samples_.front().time) continue;
      svg += fmt::format(R"(<path class="prune" d="M{:.1f} {}V{}l-4 -8h8l-4 8"><title>{}: {}, {}</title></path>)",
                         std::min(x(mark.to), kRight - 4), kBottom, kTop - 4, minute_text(mark.to),
                         counted(mark.items, "item"), to_string(mark.planned));
    }
    return svg;
  }

  const Overview::Disk& disk_;
  const Bytes capacity_;  ///< The filesystem's size, less what it keeps for root.
  std::vector<DiskSample> samples_;
};

}  // namespace

std::string minute_text(TimePoint time) { return to_rfc3339(time).substr(0, 16).replace(10, 1, " "); }

std::string chart(const Overview::Disk& disk, TimePoint since, Palette& palette) {
  return Chart{disk, since}.html(palette);
}

}  // namespace headroom::page
