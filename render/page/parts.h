#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/reports/overview.h"

/// The parts of the page. Each returns HTML, in which all names are escaped.
namespace headroom::page {

/// Gives each kind of owner or item the same colour all over the page.
class Palette {
 public:
  /// A CSS class that sets `--c`.
  std::string class_of(std::string kind);
  /// The same for the project at this position.
  static std::string class_of(const ProjectTiles& project, std::size_t position);

 private:
  std::vector<std::string> kinds_{"image", "build-cache"};
};

extern const char* const kStyle;

/// Who fills the disk, what goes next, and what headroom has saved.
std::string answers(const Overview& overview, const Benefit& benefit);

/// A treemap of the projects, each of which opens as one of its items.
std::string project_maps(const std::vector<ProjectTiles>& projects, Palette& palette);
/// As plain text.
std::string name_of(const ProjectTiles& project);

/// Use by kind of owner from `since` on, with the watermarks and the prunes.
std::string chart(const Overview::Disk& disk, TimePoint since, Palette& palette);

/// "2026-03-01 14:05", in UTC.
std::string minute_text(TimePoint time);

inline std::string note(const std::string& html) { return R"(<p class="soft">)" + html + "</p>"; }

/// A table that is too wide for a phone scrolls by itself, also by keyboard.
inline std::string table(const std::string& rows) {
  return R"(<div class="wide" tabindex="0"><table>)" + rows + "</table></div>";
}

}  // namespace headroom::page
