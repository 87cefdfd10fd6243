#include <fmt/core.h>

#include <algorithm>

#include "render/page/parts.h"

namespace headroom::page {
namespace {

constexpr int kColours = 10;

}  // namespace

std::string Palette::class_of(std::string kind) {
  if (kind.ends_with('s')) kind.pop_back();  // Owners are named in the plural, and items in the singular.
  if (std::ranges::count(kinds_, kind) == 0) kinds_.push_back(kind);
  return fmt::format("c{}", (std::ranges::find(kinds_, kind) - kinds_.begin()) % kColours);
}

std::string Palette::class_of(const ProjectTiles& project, std::size_t position) {
  return project.project.name.empty() ? "other" : fmt::format("c{}", position % kColours);
}

const char* const kStyle = R"css(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2128; --soft: #59636e; --line: #d8dde3;
  --bad: #c62828; --warn: #9a6700; --other: #69727d; --link: #0b57b8; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1216; --card: #191e25; --ink: #e4e9ef; --soft: #9aa5b1; --line: #323a45; --bad: #ff7b72;
    --warn: #e3b341; --other: #525c69; --link: #79b8ff; }
}
.c0 { --c: #3274c4; } .c1 { --c: #b5590c; } .c2 { --c: #1f7d59; } .c3 { --c: #8659c4; } .c4 { --c: #bf4577; }
.c5 { --c: #19808f; } .c6 { --c: #887516; } .c7 { --c: #8f6146; } .c8 { --c: #5f68b8; } .c9 { --c: #5c8029; }
.other { --c: var(--other); }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 16px; max-width: 1100px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; }
h1 { font-size: 22px; margin: 4px 0 0; } h2 { font-size: 16px; margin: 0 0 10px; }
h1, h2, td, li { overflow-wrap: anywhere; }
p { margin: 4px 0; } small, th, .soft, summary { color: var(--soft); font-weight: normal; }
h3 { font-size: 15px; margin: 0 0 8px; overflow-wrap: anywhere; } code { overflow-wrap: anywhere; }
a { color: var(--link); } :focus-visible { outline: 3px solid var(--ink); outline-offset: 1px; }
section { background: var(--card); border: 1px solid var(--line); border-radius: 8px; padding: 14px 16px;
  margin-top: 14px; min-width: 0; }
.bad { color: var(--bad); } .warn { color: var(--warn); }
.answers { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(280px, 100%), 1fr)); column-gap: 14px; }
.answers ol { list-style: none; margin: 0; padding: 0; }
.answers li { display: grid; grid-template-columns: 1fr auto; column-gap: 12px; margin-bottom: 7px; }
.answers li b { white-space: nowrap; }
.answers li i { grid-column: 1 / 3; height: 5px; min-width: 2px; border-radius: 2px; background: var(--c); }
.lead { font-size: 19px; font-weight: 600; } .lead small { font-size: 14px; }
dl { display: flex; flex-wrap: wrap; gap: 6px 36px; margin: 0 0 10px; }
dt { color: var(--soft); } dd { margin: 0; font-size: 19px; font-weight: 600; }
.chart { position: relative; height: 180px; margin: 16px 24px 26px 62px; font-size: 12px; color: var(--soft); }
.chart span { position: absolute; white-space: nowrap; }
.y { right: 100%; margin-right: 6px; transform: translateY(-50%); } .x { top: 100%; transform: translate(-50%, 4px); }
svg { display: block; width: 100%; height: 100%; overflow: visible; } svg path { vector-effect: non-scaling-stroke; }
svg polygon { fill: var(--c); } .grid { stroke: var(--line); }
.mark { stroke: currentColor; stroke-dasharray: 6 4; } .prune { stroke: var(--ink); stroke-opacity: .6; stroke-width: 2; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; padding: 0; margin: 6px 0; list-style: none; }
.key { display: inline-block; width: 11px; height: 11px; margin-right: 5px; border-radius: 2px;
  background-color: var(--c); }
.project, .projects-part:has(.project:target, .project :target) #projects { display: none; }
.project:target, .project:has(:target) { display: block; }
.project, #projects { scroll-margin-top: 60px; } tr:target { background: var(--line); scroll-margin-top: 40vh; }
.map { position: relative; height: 340px; }
.map a { position: absolute; container-type: size; overflow: hidden; background-color: var(--c); color: #fff;
  font: 12px/15px ui-monospace, monospace; text-decoration: none; box-shadow: inset 0 0 0 1px var(--card); }
.map a:hover { filter: brightness(1.12); } .map a:focus-visible { z-index: 1; }
.map i { position: absolute; box-shadow: inset 0 0 0 .5px #fff4; }
.label { display: none; position: relative; width: fit-content; margin: 0 .5ch; padding: 0 .25ch;
  background-color: var(--c); }
b.label { margin-top: 3px; }
.shared { background-image: repeating-linear-gradient(45deg, #0000 0 5px, #0004 5px 10px); }
.wide { overflow-x: auto; } table { width: 100%; min-width: 560px; border-collapse: collapse; }
th, td { text-align: left; vertical-align: top; padding: 4px 12px 4px 0; border-top: 1px solid var(--line); }
th { border: 0; }
.n { text-align: right; } .n, .t { white-space: nowrap; font-variant-numeric: tabular-nums; }
.bars { width: 16%; min-width: 90px; } .bars i { display: block; height: 6px; margin: 2px 0; background: var(--c); }
@media (max-width: 600px) { body { padding: 8px; } section { padding: 12px; } }
)css";

}  // namespace headroom::page
