#include "render/page/page.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/version.h"
#include "render/markup.h"
#include "render/page/parts.h"
#include "render/pauses.h"
#include "render/table.h"

namespace headroom {
namespace page {
namespace {

using namespace std::chrono_literals;

std::string section(std::string_view id, std::string_view heading, std::string_view body) {
  return fmt::format("<section class=\"{0}-part\"><h2{3}>{1}</h2>\n{2}\n</section>\n", id, heading, body,
                     id == "next" ? R"( id="next")" : "");
}

std::string figure(std::string_view name, std::string_view value, std::string_view css = {}) {
  return fmt::format(R"(<div><dt>{}</dt><dd class="{}">{}</dd></div>)", name, css, value);
}

std::string problems_html(const Overview& overview) {
  std::string list;
  if (overview.ledger_problem) list += fmt::format(R"(<li class="bad">{})", markup_text(*overview.ledger_problem));
  for (const std::string& warning : overview.warnings)
    list += fmt::format(R"(<li class="warn">{})", markup_text(warning));
  return list.empty() ? "" : section("problems", "Needs attention", "<ul>" + list + "</ul>");
}

std::string time_until_full(const Overview::Disk& disk) {
  const std::optional<Trend> trend = find_trend(disk.timeline, disk.prunes);
  if (!trend) return figure("Full in", "too early to say");
  const std::optional<Duration> left = trend->time_to_fill(disk.filesystem.available.bytes);
  return figure(fmt::format("Full in, unpruned, at the rate of the last {}", to_string(trend->measured_over)),
                left ? to_string(*left) : "not filling");
}

std::string disk_html(const Overview::Disk& disk, TimePoint now, Palette& palette) {
  const Filesystem& filesystem = disk.filesystem;
  std::string body = fmt::format(
      "<dl>{}{}{}{}{}</dl>",
      figure("Available", to_string(filesystem.available.bytes), filesystem.available.covers(disk.low) ? "" : "bad"),
      figure("Reclaimable", to_string(disk.reclaimable.bytes)),
      figure("Reserved by jobs", to_string(disk.reserved.bytes)),
      disk.account.shared > Bytes{} ? figure("Saved by sharing", to_string(disk.account.shared)) : "",
      time_until_full(disk));
  body += chart(disk, now - 24h, palette);
  if (!disk.timeline.empty() && disk.timeline.front().time < now - 24h) {
    body += fmt::format("<details><summary>Since {}</summary>{}</details>", minute_text(disk.timeline.front().time),
                        chart(disk, {}, palette));
  }
  return section(
      "disk",
      fmt::format("{} <small>{}, {} of {} used</small>", markup_text(filesystem.mount.native()),
                  markup_text(filesystem.type), to_string(filesystem.used.bytes), to_string(filesystem.size.bytes)),
      body);
}

std::string job_row(const Lease& job, Bytes scale) {
  const Bytes need = job.total(&JobDisk::need).bytes;
  const Bytes peak = job.total(&JobDisk::peak).bytes;
  const std::string state = job.ended ? minute_text(*job.ended) : job.admitted ? "running" : "waiting";
  return fmt::format(
      R"(<tr><td class="t">{}<td>{}<td class="n">{}<td class="n{}">{}{})"
      R"(<td class="bars"><i class="other" style="width:{:.1f}%"></i><i class="c0" style="width:{:.1f}%"></i>)"
      R"(<td class="n">{}<td class="n">{})"
      "\n",
      state, markup_text(job.job), need > Bytes{} ? to_string(need) : "none",
      job.filled() || (need > Bytes{} && peak > need) ? " bad" : "", job.filled() ? "disk full at " : "",
      to_string(peak), 100 * need.real() / scale.real(), 100 * peak.real() / scale.real(), to_string(job.pruned_bytes),
      to_string(job.admitted.value_or(wall_time()) - job.asked));
}

std::string jobs_html(const Overview& overview) {
  std::vector<Lease> jobs = overview.open_jobs;
  jobs.insert(jobs.end(), overview.past_jobs.begin(), overview.past_jobs.end());
  if (jobs.empty())
    return note("None yet. Jobs show here once they start through the hooks or <code>headroom run</code>.");
  Bytes scale{1};
  for (const Lease& job : jobs)
    scale = std::max({scale, job.total(&JobDisk::need).bytes, job.total(&JobDisk::peak).bytes});
  std::string html = R"(<tr><th>Ended<th>Job<th class="n">Predicted<th class="n">Real peak<th>)"
                     R"(<th class="n">Pruned for it<th class="n">Waited)";
  for (const Lease& job : jobs) html += job_row(job, scale);
  return table(html);
}

std::string pauses_html(const std::vector<Pause>& pauses) {
  constexpr std::size_t kPausesShown = 20;
  std::string html;
  for (const std::vector<std::string>& row : pause_rows(pauses, wall_time(), kPausesShown)) {
    const bool heading = html.empty();
    html += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i)
      html += (heading ? "<th>" : i == 1 || i == 2 ? R"(<td class="t">)" : "<td>") + markup_text(row[i]);
  }
  return table(html);
}

std::string removals_html(const std::vector<RemovalRecord>& removals) {
  if (removals.empty()) return note("Nothing was removed.");
  std::string html = R"(<tr><th>When<th>Kind<th>Name<th class="n">Size<th>Why)";
  for (const RemovalRecord& removal : removals) {
    html += fmt::format(R"(<tr><td class="t">{}<td class="t">{}<td>{}<td class="n">{}<td>{})"
                        "\n",
                        minute_text(removal.time), markup_text(to_string(removal.kind)),
                        markup_text(shortened(removal.name)), to_string(removal.planned.bytes),
                        markup_text(removal.reason));
  }
  return table(html);
}

/// `last` is the heading of the notes.
std::string entries_html(const std::vector<Overview::Entry>& entries, std::string_view size, std::string_view last) {
  std::string html =
      fmt::format(R"(<tr><th class="n">{}<th>Kind<th>Name<th>Project<th class="n">Idle<th>{})", size, last);
  for (const Overview::Entry& entry : entries) {
    html +=
        fmt::format(R"(<tr><td class="n">{}<td class="t">{}<td>{}<td>{}<td class="n">{}<td class="soft">{})"
                    "\n",
                    to_string(entry.size), markup_text(entry.kind), markup_text(entry.name),
                    markup_text(shortened(join(entry.projects, ", "))), to_string(entry.idle), markup_text(entry.note));
  }
  return table(html);
}

std::string hits_figure(std::string_view name, const CacheTraffic::Lookups& lookups) {
  return figure(name, fmt::format("{} of {}", lookups.hits, lookups.hits + lookups.misses));
}

std::string cache_html(const Overview& overview) {
  if (!overview.cache && !overview.traffic) return note("Empty.");
  const CacheStats stats = overview.cache.value_or(CacheStats{});
  std::string figures = figure("Holds", to_string(stats.logical)) + figure("On disk", to_string(stats.stored)) +
                        figure("Saved", to_string(stats.logical - stats.stored));
  if (stats.pending > 0) figures += figure("Not yet deduplicated", counted(stats.pending, "blob"));
  if (stats.uploads > 0) {
    figures += figure(fmt::format("{}, {} dead", counted(stats.uploads, "upload"), stats.dead_uploads),
                      to_string(stats.uploading));
  }
  figures += figure("Not downloaded", to_string(stats.hits.not_downloaded)) +
             figure("Steps not rebuilt", fmt::format("at least {}", stats.hits.steps));
  if (!overview.traffic) return "<dl>" + figures + "</dl>";
  figures += hits_figure("Manifest hits", overview.traffic->manifests) +
             hits_figure("Blob hits", overview.traffic->blobs) + figure("Served", to_string(overview.traffic->served));
  return "<dl>" + figures + "</dl>" + note("Hits and what was served count from the agent's start.");
}

}  // namespace
}  // namespace page

std::string page_html(const Overview& overview, const Benefit& benefit) {
  using namespace page;
  Palette palette;
  std::string body = answers(overview, benefit) + problems_html(overview);
  if (!overview.projects.empty()) body += section("projects", "Projects", project_maps(overview.projects, palette));
  const bool any_watched =
      std::ranges::any_of(overview.disks, [](const auto& disk) { return disk.filesystem.watched; });
  for (const Overview::Disk& disk : overview.disks) {
    if (disk.filesystem.watched || !any_watched) body += disk_html(disk, overview.time, palette);
  }
  if (!overview.next.empty()) {
    body += section(
        "next", "The order in which items go",
        entries_html(overview.next, "Frees", "") + note("<code>headroom du --all --by order</code> has the rest."));
  }
  if (!overview.debris.empty()) {
    body += section("debris", "Debris",
                    entries_html(overview.debris, "Size", "Likely cause") +
                        note("<code>headroom doctor</code> gives the remedies."));
  }
  body += section("jobs", "Jobs", jobs_html(overview));
  if (!overview.pauses.empty()) body += section("pauses", "Paused to make room", pauses_html(overview.pauses));
  body += section("removals", "Recent removals", removals_html(overview.removals));
  body += section("cache", "Build cache", cache_html(overview));
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{0}"><link rel="icon" href="data:,">
<title>headroom on {1}</title><style>{2}</style></head>
<body><h1>headroom on {1}</h1><p class="soft">Scanned at {3}. Times are UTC. Version {4}.</p>
<main>{5}</main></body></html>
)",
                     kPagePolicy, markup_text(overview.host), kStyle, minute_text(overview.time), version(), body);
}

}  // namespace headroom
