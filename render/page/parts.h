#pragma once

#include <string>
#include <vector>

#include "core/reports/overview.h"

/// The drawings of the page. Each returns HTML, in which all names are escaped.
namespace headroom::page {

/// Gives each kind of owner or item the same colour all over the page.
class Palette {
 public:
  /// A CSS class that sets `--c`.
  std::string class_of(std::string kind);

 private:
  std::vector<std::string> kinds_{"image", "build-cache", "container", "volume", "log"};
};

extern const char* const kStyle;

/// Use by kind of owner from `since` on, with the watermarks and the prunes.
std::string chart(const Overview::Disk& disk, TimePoint since, Palette& palette);

std::string treemap(const std::vector<Tile>& tiles, Palette& palette);

/// "2026-03-01 14:05", in UTC.
std::string minute_text(TimePoint time);

}  // namespace headroom::page
