#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/text.h"
#include "render/markup.h"
#include "render/page/parts.h"

namespace headroom::page {
namespace {

using namespace std::chrono_literals;

/// The drawing is stretched over its box, so that the labels around it keep their size on any screen.
constexpr double kSize = 1000;
constexpr int kMostDivisions = 5;

/// 1, 2 or 5 times a power of ten, of the unit in which sizes near `most` are written.
Bytes step_for(Bytes most) {
  for (std::uint64_t unit = 1;; unit <<= 10) {
    for (const std::uint64_t count : {1, 2, 5, 10, 20, 50, 100, 200, 500}) {
      if (most.count / (count * unit) <= kMostDivisions) return {count * unit};
    }
  }
}

/// A multiple of `step` in that step's unit: "1500 MiB".
std::string level_text(Bytes level, Bytes step) {
  const std::size_t power = (std::bit_width(step.count) - 1) / 10;
  return fmt::format("{} {}", level.count >> (10 * power),
                     std::array{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}.at(power));
}

Duration step_for(Duration span) {
  for (const Duration step :
       std::initializer_list<Duration>{1s,    2s, 5s, 10s, 15s, 30s, 1min, 2min,    5min,    10min,    15min,
                                       30min, 1h, 2h, 3h,  6h,  12h, 24h,  2 * 24h, 7 * 24h, 14 * 24h, 28 * 24h}) {
    if (span / step < kMostDivisions) return step;
  }
  return 56 * 24h;
}

std::string tick_text(TimePoint time, Duration step) {
  const std::string text = to_rfc3339(time);
  if (step < 1min) return text.substr(11, 8);
  return text.substr(11, 5) == "00:00" ? text.substr(5, 5) : text.substr(11, 5);
}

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
    std::string labels;
    const std::string grid = axes(labels);
    if (disk_.filesystem.watched)
      legend += R"(<li class="bad">- - low watermark: a prune starts<li class="warn">- - high watermark: it stops)";
    return fmt::format(
        R"(<div class="chart"><svg viewBox="0 0 {0} {0}" preserveAspectRatio="none" role="img" )"
        R"(aria-label="Use of {1} over time">{2}{3}{4}{5}{6}</svg>{7}</div><ul class="legend">{8}<li>| prune</ul>)",
        kSize, markup_text(disk_.filesystem.mount.native()), grid, drawn, watermark(disk_.low.bytes, "bad"),
        watermark(disk_.high.bytes, "warn"), prunes(), labels, legend);
  }

 private:
  double x(TimePoint time) const {
    return kSize * to_seconds(time - samples_.front().time) / to_seconds(samples_.back().time - samples_.front().time);
  }

  double y(double bytes) const { return kSize * (1 - std::min(bytes / capacity_.real(), 1.0)); }

  std::string axes(std::string& labels) const {
    std::string svg;
    const Bytes size_step = step_for(capacity_);
    for (Bytes level; level <= capacity_; level += size_step) {
      svg += fmt::format(R"(<path class="grid" d="M0 {:.1f}H{}"/>)", y(level.real()), kSize);
      labels += fmt::format(R"(<span class="y" style="top:{:.2f}%">{}</span>)", 100 * y(level.real()) / kSize,
                            level == Bytes{} ? "0" : level_text(level, size_step));
    }
    const Duration step = step_for(samples_.back().time - samples_.front().time);
    for (TimePoint time{(samples_.front().time.time_since_epoch() / step + 1) * step}; time <= samples_.back().time;
         time += step) {
      svg += fmt::format(R"(<path class="grid" d="M{:.1f} 0V{}"/>)", x(time), kSize);
      labels += fmt::format(R"(<span class="x" style="left:{:.2f}%">{}</span>)", 100 * x(time) / kSize,
                            tick_text(time, step));
    }
    return svg;
  }

  /// The area below `heights`. Higher ones are drawn first, so that what shows of each is its own band.
  std::string area(const std::vector<double>& heights, std::string_view css, std::string_view name) const {
    std::string points = fmt::format("0,{}", kSize);
    for (std::size_t i = 0; i < samples_.size(); ++i)
      points += fmt::format(" {:.1f},{:.1f}", x(samples_[i].time), y(heights[i]));
    return fmt::format(R"(<polygon class="{}" points="{} {},{}"><title>{}</title></polygon>)", css, points, kSize,
                       kSize, markup_text(name));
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
      legend +=
          fmt::format(R"(<li><i class="key {}"></i>{} <small>{}</small>)", css, markup_text(name), to_string(size));
    };
    for (const auto& [kind, most] : kinds) {
      for (std::size_t i = 0; i < samples_.size(); ++i) heights[i] += height_of(samples_[i], kind);
      stack(palette.class_of(kind), kind, now[kind]);
    }
    std::ranges::transform(samples_, heights.begin(), [](const DiskSample& sample) { return sample.used.real(); });
    stack("other", "unaccounted", {static_cast<std::uint64_t>(std::max<std::int64_t>(disk_.account.unaccounted, 0))});
    return svg;
  }

  std::string watermark(Bytes available, std::string_view css) const {
    if (!disk_.filesystem.watched) return {};
    return fmt::format(R"(<path class="mark {}" d="M0 {:.1f}H{}"/>)", css, y((capacity_ - available).real()), kSize);
  }

  std::string prunes() const {
    std::string svg;
    for (const PruneMark& mark : disk_.prunes) {
      if (mark.to < samples_.front().time) continue;
      svg += fmt::format(R"(<path class="prune" d="M{:.1f} 0V{}"><title>{}: {}, {}</title></path>)",
                         std::min(x(mark.to), kSize), kSize, minute_text(mark.to), counted(mark.items, "item"),
                         to_string(mark.planned));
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
