#pragma once

#include <string>
#include <string_view>

/// Text is always rendered in colour, as the agent cannot see its caller's terminal, and whoever prints it takes the
/// colour out where it is not wanted. Other people's text is made printable first, so it cannot bring any.
namespace headroom {

enum class Colour { bold = 1, faint = 2, red = 31, green = 32, yellow = 33 };

std::string paint(Colour colour, std::string_view text);
std::string without_colour(std::string_view text);

/// "[#####.....]", for a share from 0 to 1.
std::string bar(double share, std::size_t width, Colour colour);

}  // namespace headroom
