#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "render/benefit.h"
#include "render/markup.h"
#include "render/page/parts.h"
#include "render/table.h"

namespace headroom::page {
namespace {

constexpr std::size_t kLines = 5;

std::string card(std::string_view id, std::string_view question, const std::string& answer) {
  return fmt::format("<section class=\"{}-part\"><h2>{}</h2>{}</section>\n", id, question, answer);
}

std::string who_fills(const std::vector<ProjectTiles>& projects) {
  std::vector<std::size_t> largest(projects.size());
  std::iota(largest.begin(), largest.end(), 0);
  std::ranges::stable_sort(largest, std::greater{}, [&](std::size_t i) { return projects[i].project.bytes; });
  largest.resize(std::min(largest.size(), kLines));
  std::string lines;
  for (const std::size_t i : largest) {
    const Bytes bytes = projects[i].project.bytes;
    lines +=
        fmt::format(R"(<li><a href="#p{}">{}</a><b>{}</b><i class="{}" style="width:{:.1f}%"></i>)", i,
                    markup_text(shortened(name_of(projects[i]))), to_string(bytes), Palette::class_of(projects[i], i),
                    100 * bytes.real() / std::max(projects[largest.front()].project.bytes, Bytes{1}).real());
  }
  return lines.empty() ? note("Nothing that headroom knows of.") : "<ol>" + lines + "</ol>";
}

std::string what_goes(const std::vector<Overview::Entry>& next) {
  if (next.empty()) return note("Nothing may go. Each item says why it stays.");
  std::string lines;
  for (const Overview::Entry& entry : std::span{next}.first(std::min(next.size(), kLines))) {
    lines += fmt::format("<li><span>{} <small>{}</small></span><b>{}</b>", markup_text(shortened(entry.name)),
                         markup_text(entry.projects.size() == 1 ? entry.projects.front() : ""), to_string(entry.size));
  }
  return "<ol>" + lines + R"(</ol><p><a href="#next">The order in full</a></p>)";
}

std::string what_was_saved(const Benefit& benefit) {
  if (benefit.jobs == 0 && !benefit.replayed) return note("Nothing yet: no job has run, and no item was used.");
  std::string html = benefit.replayed ? fmt::format(R"(<p class="lead">{} <small>(estimate)</small></p>)",
                                                    saving_text(*benefit.replayed))
                                      : "";
  for (const std::string& sentence : benefit_sentences(benefit)) html += "<p>" + markup_text(sentence) + "</p>";
  return html;
}

}  // namespace

std::string answers(const Overview& overview, const Benefit& benefit) {
  return fmt::format(R"(<div class="answers">{}{}{}</div>)",
                     card("who", "Who fills the disk?", who_fills(overview.projects)),
                     card("what", "What goes next?", what_goes(overview.next)),
                     card("saved", "What has headroom saved?", what_was_saved(benefit)));
}

}  // namespace headroom::page
