#pragma once

#include <string>
#include <string_view>
#include <thread>

namespace headroom {

/// Whether stdout is a terminal that shows colour, and NO_COLOR is unset.
bool wants_colour();

/// One line on a terminal's stderr, which is gone at the end. The cursor stays at its start, so a message that comes
/// meanwhile takes its place. For one thread at a time.
class ProgressLine {
 public:
  explicit ProgressLine(bool wanted);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { show(""); }

  bool is_shown() const { return wanted_; }
  void show(const std::string& text);
  void operator()(std::string_view activity, double share);

 private:
  bool wanted_;
  std::string shown_;
};

/// For work of unknown length: after its first second, the line shows what is being done and for how long.
class Ticker {
 public:
  Ticker(bool wanted, std::string activity);

 private:
  ProgressLine line_;
  std::jthread thread_;
};

enum class Colour { bold = 1, faint = 2, red = 31, green = 32, yellow = 33 };

std::string paint(Colour colour, std::string_view text);
std::string without_colour(std::string_view text);

/// "[#####.....]", for a share from 0 to 1.
std::string bar(double share, std::size_t width, Colour colour);

}  // namespace headroom
