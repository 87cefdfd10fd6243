#include <fmt/core.h>

#include <algorithm>

#include "render/page/parts.h"

namespace headroom::page {

std::string Palette::class_of(std::string kind) {
  constexpr std::ptrdiff_t kColours = 10;
  if (kind.ends_with('s')) kind.pop_back();  // Owners are named in the plural, and items in the singular.
  if (std::ranges::count(kinds_, kind) == 0) kinds_.push_back(kind);
  return fmt::format("c{}", (std::ranges::find(kinds_, kind) - kinds_.begin()) % kColours);
}

const char* const kStyle = R"css(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2128; --soft: #59636e; --line: #d8dde3;
  --bad: #c62828; --warn: #9a6700; --other: #b4bcc6; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1216; --card: #191e25; --ink: #e4e9ef; --soft: #9aa5b1; --line: #323a45; --bad: #ff7b72;
    --warn: #e3b341; --other: #525c69; }
}
.c0 { --c: #3274c4; } .c1 { --c: #c4620f; } .c2 { --c: #23855f; } .c3 { --c: #8659c4; } .c4 { --c: #bf4577; }
.c5 { --c: #19808f; } .c6 { --c: #887516; } .c7 { --c: #8f6146; } .c8 { --c: #5f68b8; } .c9 { --c: #5c8029; }
.other { --c: var(--other); }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 16px; max-width: 1100px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; }
h1 { font-size: 22px; margin: 4px 0 0; } h2 { font-size: 16px; margin: 0 0 10px; }
h1, h2, td, li { overflow-wrap: anywhere; }
p { margin: 4px 0; } small, th, .soft, summary { color: var(--soft); font-weight: normal; }
section { background: var(--card); border: 1px solid var(--line); border-radius: 8px; padding: 14px 16px;
  margin-top: 14px; overflow-x: auto; }
.bad { color: var(--bad); } .warn { color: var(--warn); }
dl { display: flex; flex-wrap: wrap; gap: 6px 36px; margin: 0 0 10px; }
dt { color: var(--soft); } dd { margin: 0; font-size: 19px; font-weight: 600; }
svg { display: block; width: 100%; min-width: 640px; } svg text { fill: var(--soft); font-size: 12px; }
svg polygon { fill: var(--c); } .grid { stroke: var(--line); }
.mark { stroke: currentColor; stroke-dasharray: 6 4; } svg text.bad, svg text.warn { fill: currentColor; }
.prune { fill: var(--ink); stroke: var(--ink); stroke-opacity: .3; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; padding: 0; margin: 6px 0 0; list-style: none; }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 5px; border-radius: 2px;
  background-color: var(--c); }
.map { position: relative; height: 320px; }
.map div { position: absolute; overflow: hidden; background-color: var(--c); color: #fff; font-size: 12px;
  line-height: 1.25; border: 1px solid var(--card); border-radius: 3px; }
.map div.other { color: var(--ink); }
.map span { display: block; padding: 3px 5px; overflow-wrap: anywhere; }
.shared { background-image: repeating-linear-gradient(45deg, #0000 0 5px, #0004 5px 10px); }
table { width: 100%; border-collapse: collapse; }
th, td { text-align: left; padding: 4px 12px 4px 0; border-top: 1px solid var(--line); } th { border: 0; }
.n { text-align: right; } .n, .t { white-space: nowrap; font-variant-numeric: tabular-nums; }
.bars { width: 22%; min-width: 90px; } .bars i { display: block; height: 6px; margin: 2px 0; background: var(--c); }
)css";

}  // namespace headroom::page
