#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace headroom::page {

struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;

  /// The CSS that places it within `whole`, which may be stretched.
  std::string position_in(const Box& whole) const;
};

/// Divides a box in proportion to sizes that are not zero, into boxes that are as square as may be.
std::vector<Box> lay_out(std::span<const Bytes> sizes, Box whole);

/// Labels that show only where all of their text has room, whatever the screen. The page runs no script, so each label
/// says in its classes which shapes would do, and the browser compares those with its box.
class Labels {
 public:
  /// The size with the name beneath it, or the size alone, or nothing.
  std::string html(Bytes size, const std::string& name);
  /// The rules for all labels so far.
  std::string css() const;

 private:
  std::string classes_for(const std::vector<std::string>& words, std::size_t lines_above);

  std::set<std::pair<std::size_t, std::size_t>> shapes_;  ///< Columns and lines.
};

}  // namespace headroom::page
