#pragma once

#include "core/reports/overview.h"

namespace headroom {

/// What the page allows itself: its own styles, and neither scripts nor requests.
constexpr std::string_view kPagePolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// One self-contained HTML document.
std::string page_html(const Overview& overview, const Benefit& benefit);

}  // namespace headroom
