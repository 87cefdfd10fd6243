#include "render/jobs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "render/markup.h"
#include "render/pauses.h"
#include "render/table.h"

namespace headroom {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t kPartsShown = 5;

/// A titled table, which text and Markdown each lay out in their own way. Its first row is the heading.
struct Section {
  std::string title;
  Rows rows;
};

Bytes predicted(const Lease& lease) { return lease.total(&JobDisk::need).bytes; }
Bytes peak(const Lease& lease) { return lease.total(&JobDisk::peak).bytes; }
Bytes left_behind(const Lease& lease) { return lease.total(&JobDisk::written).bytes; }
Duration duration(const Lease& lease) {
  return lease.ended.value_or(wall_time()) - lease.admitted.value_or(lease.asked);
}
Duration waited(const Lease& lease) { return lease.admitted.value_or(lease.asked) - lease.asked; }

std::string peak_text(const Lease& lease) { return (lease.filled() ? "at least " : "") + to_string(peak(lease)); }
std::string predicted_text(const Lease& lease) {
  return predicted(lease) == Bytes{} ? "none" : to_string(predicted(lease));
}

std::string change_text(const JobAccount& account) {
  if (!account.usual_peak) return "no earlier run";
  const Bytes now = peak(account.lease);
  const Bytes usual = *account.usual_peak;
  return now >= usual ? "+" + to_string(now - usual) : "-" + to_string(usual - now);
}

std::string check_name(const JobAccount::Check& check) {
  return check.subject.empty() ? check.budget : check.budget + " of " + check.subject;
}

Section parts_section(std::string title, std::span<const Part> parts) {
  Section section{std::move(title), {{"Size", "Kind", "Name"}}};
  for (const Part& part : parts.first(std::min(parts.size(), kPartsShown))) {
    section.rows.push_back({to_string(part.bytes), part.kind, shortened(part.name)});
  }
  return section;
}

std::vector<Section> sections_of(const std::vector<JobAccount>& accounts) {
  Section jobs{"Jobs",
               {{"Job", "Started", "Took", "Predicted", "Peak", "Change", "Left behind", "Pruned for it", "Memory"}}};
  Section budgets{"Budgets", {{"Result", "Budget", "Actual", "Limit", "Job"}}};
  for (const JobAccount& account : accounts) {
    const Lease& lease = account.lease;
    jobs.rows.push_back({shortened(lease.job), to_rfc3339(lease.asked),
                         to_string(duration(lease)) + (lease.ended ? "" : " so far"), predicted_text(lease),
                         peak_text(lease), change_text(account), to_string(left_behind(lease)),
                         to_string(lease.pruned_bytes), lease.process ? to_string(lease.memory_peak) : "unknown"});
    for (const JobAccount::Check& check : account.checks) {
      if (accounts.size() > 1 && !check.over()) continue;
      budgets.rows.push_back({check.over() ? "OVER" : "ok", check_name(check), to_string(check.actual),
                              to_string(check.limit), shortened(lease.job)});
    }
  }
  std::vector<Section> sections{std::move(jobs), std::move(budgets)};
  if (accounts.size() == 1) {
    const JobAccount& account = accounts.front();
    Section& images = sections.emplace_back(Section{"Images", {{"Size", "Platform", "Name", "Measured"}}});
    for (const ImageSize& image : account.images) {
      images.rows.push_back({to_string(image.size), to_string(image.platform), image.name,
                             image.in_registry ? "compressed, in its registry" : "by the engine"});
    }
    sections.push_back(parts_section("Left behind", account.lease.parts));
    sections.push_back(parts_section("Largest layers", account.largest_layers(kPartsShown)));
    sections.push_back(parts_section("Pruned for it", account.lease.pruned));
    sections.push_back({"Pauses", pause_rows(account.lease.pauses, wall_time(), account.lease.pauses.size())});
  }
  std::erase_if(sections, [](const Section& section) { return section.rows.size() == 1; });
  return sections;
}

Json parts_json(const std::vector<Part>& parts) {
  return Json::array(parts, [](const Part& part) {
    return Json::object({{"kind", part.kind}, {"name", part.name}, {"bytes", part.bytes}});
  });
}

Json disks_json(const Lease& lease) {
  return Json::array(lease.disks, [](const JobDisk& disk) {
    return Json::object({{"mount", disk.mount.native()},
                         {"predicted", disk.need.bytes},
                         {"peak", disk.peak.bytes},
                         {"peak_inodes", disk.peak.inodes},
                         {"left_behind", disk.written.bytes},
                         {"filled", disk.filled}});
  });
}

Json account_json(const JobAccount& account) {
  const Lease& lease = account.lease;
  const auto image_json = [](const ImageSize& image) {
    return Json::object({{"name", image.name},
                         {"platform", to_string(image.platform)},
                         {"bytes", image.size},
                         {"in_registry", image.in_registry}});
  };
  const auto check_json = [](const JobAccount::Check& check) {
    return Json::object({{"budget", check.budget},
                         {"subject", check.subject},
                         {"actual", check.actual},
                         {"limit", check.limit},
                         {"over", check.over()}});
  };
  return Json::object({{"job", lease.job},
                       {"run", lease.run},
                       {"project", lease.project.empty() ? Json{} : Json{lease.project}},
                       {"started", to_rfc3339(lease.asked)},
                       {"running", !lease.ended},
                       {"seconds", to_seconds(duration(lease))},
                       {"waited_seconds", to_seconds(waited(lease))},
                       {"exit_code", lease.exit_code},
                       {"predicted", predicted(lease)},
                       {"peak", peak(lease)},
                       {"peak_is_lower_bound", lease.filled()},
                       {"usual_peak", account.usual_peak},
                       {"left_behind", left_behind(lease)},
                       {"memory", lease.process ? Json{lease.memory_peak} : Json{}},
                       {"alone", lease.alone},
                       {"filesystems", disks_json(lease)},
                       {"parts", parts_json(lease.parts)},
                       {"layers", parts_json(account.largest_layers(kPartsShown))},
                       {"pruned_bytes", lease.pruned_bytes},
                       {"pruned", parts_json(lease.pruned)},
                       {"pauses", pauses_json(lease.pauses, wall_time())},
                       {"images", Json::array(account.images, image_json)},
                       {"budgets", Json::array(account.checks, check_json)}});
}

}  // namespace

std::string report_text(const std::vector<JobAccount>& accounts) {
  if (accounts.empty()) return "No jobs.\n";
  std::vector<std::string> parts;
  for (const Section& section : sections_of(accounts)) {
    std::vector<Table::Column> columns;
    for (const std::string& title : section.rows.front())
      columns.push_back({title, title == "Size" ? Table::Align::right : Table::Align::left});
    Table table{columns, "  "};
    for (const std::vector<std::string>& row : std::span{section.rows}.subspan(1)) table.add(row);
    parts.push_back(section.title + ":\n" + table.text());
  }
  return join(parts, "\n");
}

std::string report_markdown(const std::vector<JobAccount>& accounts) {
  std::string text =
      fmt::format("### Disk use{}\n\n", std::ranges::any_of(accounts, &JobAccount::over) ? ": over budget" : "");
  if (accounts.empty()) return text + "No jobs.\n";
  for (const Section& section : sections_of(accounts))
    text += fmt::format("**{}**\n\n{}\n", section.title, markdown_table(section.rows));
  return text;
}

std::string report_json(const std::vector<JobAccount>& accounts) {
  return json_output({{"over_budget", std::ranges::any_of(accounts, &JobAccount::over)},
                      {"jobs", Json::array(accounts, account_json)}});
}

std::string report_junit(const std::vector<JobAccount>& accounts) {
  std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"headroom\">\n";
  for (const JobAccount& account : accounts) {
    const std::string job = markup_text(account.lease.job);
    text += fmt::format("  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\">\n", job, account.checks.size() + 1,
                        std::ranges::count_if(account.checks, &JobAccount::Check::over));
    text += fmt::format(
        "    <testcase classname=\"{}\" name=\"disk use\" time=\"{:.3f}\"><system-out>{}</system-out></testcase>\n",
        job, to_seconds(duration(account.lease)), markup_text(describe_result(account.lease)));
    for (const JobAccount::Check& check : account.checks) {
      const std::string failure = fmt::format("<failure message=\"{} is over the budget of {}\"/>",
                                              to_string(check.actual), to_string(check.limit));
      text += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", job,
                          markup_text(check_name(check)), check.over() ? failure : "");
    }
    text += "  </testsuite>\n";
  }
  return text + "</testsuites>\n";
}

std::string describe_admission(const Lease& lease, const std::string& basis) {
  std::vector<std::string> disks;
  for (const JobDisk& disk : lease.disks) {
    disks.push_back(fmt::format("{} of the {} available on {}", to_string(disk.need.bytes),
                                to_string(disk.available_before), disk.mount.native()));
  }
  std::string text = fmt::format("{} has reserved {} ({})", lease.job, disks.empty() ? "nothing" : join(disks, " and "),
                                 lease.guessed ? basis + ": a guess, as it has no history" : basis);
  if (lease.pruned_bytes > Bytes{}) text += fmt::format("; {} was pruned for it", to_string(lease.pruned_bytes));
  if (waited(lease) >= std::chrono::seconds{1}) text += fmt::format("; it waited {}", to_string(waited(lease)));
  return text;
}

std::string admission_json(const Admission& admission) {
  const Lease lease = admission.lease.value_or(Lease{});
  return json_output({{"admitted", admission.lease.has_value()},
                      {"basis", admission.basis},
                      {"need", predicted(lease)},
                      {"pruned_bytes", lease.pruned_bytes},
                      {"waited_seconds", to_seconds(waited(lease))},
                      {"shortages", admission.shortages},
                      {"warnings", admission.warnings}});
}

std::string describe_result(const Lease& lease) {
  return fmt::format("peak {} (predicted: {}), {} left behind, {} inodes, {} of memory", peak_text(lease),
                     predicted_text(lease), to_string(left_behind(lease)), lease.total(&JobDisk::peak).inodes,
                     to_string(lease.memory_peak));
}

std::vector<std::string> describe_full_disk(const Lease& lease) {
  std::vector<std::string> lines;
  for (const JobDisk& disk : lease.disks) {
    if (!disk.filled) continue;
    lines.push_back(fmt::format("{} filled up: it had {} available, and the job took {} and {} there{}",
                                disk.mount.native(), to_string(disk.available_before), to_string(disk.peak.bytes),
                                counted(disk.peak.inodes, "inode"), lease.alone ? "" : " while other jobs ran"));
  }
  std::vector<std::string> grew;
  for (const Part& part : std::span{lease.parts}.first(std::min(lease.parts.size(), kPartsShown))) {
    grew.push_back(fmt::format("{} {} {}", to_string(part.bytes), part.kind, shortened(part.name)));
  }
  if (const Bytes gone = peak(lease) - left_behind(lease); gone > mib(1))
    grew.push_back(to_string(gone) + " that is no item, or was dropped on failing");
  if (!lines.empty() && !grew.empty()) lines.push_back("what grew: " + join(grew, "; "));
  return lines;
}

}  // namespace headroom
