#include "render/status.h"

#include <fmt/core.h>

#include "base/text.h"
#include "core/inventory/accounts.h"
#include "render/expand.h"
#include "render/pauses.h"
#include "render/table.h"
#include "render/terminal.h"

namespace headroom {
namespace {

std::string signed_size(std::int64_t count) {
  return (count < 0 ? "-" : "") + to_string(Bytes{static_cast<std::uint64_t>(std::abs(count))});
}

std::vector<std::string> names_of(const std::vector<Platform>& platforms) {
  std::vector<std::string> names;
  names.reserve(platforms.size());
  for (const Platform& platform : platforms) names.push_back(to_string(platform));
  return names;
}

/// The share in use is that of `df`, which leaves out what is kept for root. The colour follows the watermarks.
std::string usage_bar(const Filesystem& filesystem, const Watermarks& watermarks) {
  constexpr std::size_t kWidth = 40;
  const double share =
      filesystem.used.bytes.real() / std::max(filesystem.used.bytes + filesystem.available.bytes, Bytes{1}).real();
  const Colour colour = !filesystem.available.covers(watermarks.low_of(filesystem.size))    ? Colour::red
                        : !filesystem.available.covers(watermarks.high_of(filesystem.size)) ? Colour::yellow
                                                                                            : Colour::green;
  return fmt::format("  {} {:.0f}%\n", bar(share, kWidth, colour), 100 * share);
}

std::string filesystem_text(const Filesystem& filesystem, const Account& account, const Watermarks& watermarks) {
  const std::string inodes =
      filesystem.size.inodes == 0 ? "" : fmt::format(", {} inodes available", filesystem.available.inodes);
  const std::string heading =
      fmt::format("{} ({}): {} of {} used, {} available{}", filesystem.mount.native(), filesystem.type,
                  to_string(filesystem.used.bytes), to_string(filesystem.size.bytes),
                  to_string(filesystem.available.bytes), inodes);
  Table table{{{"", Table::Align::right}, {}, {}}, "  "};
  for (const Account::Owner& owner : account.owners) {
    table.add({to_string(owner.size.bytes), owner.kind + (owner.estimated ? " (estimate)" : ""), owner.name});
  }
  if (account.shared > Bytes{}) table.add({"-" + to_string(account.shared), "shared", "counted above more than once"});
  table.add({signed_size(account.unaccounted), "unaccounted"});
  if (const KubeletLines& kubelet = filesystem.kubelet; kubelet.eviction.bytes > Bytes{}) {
    table.add({to_string(kubelet.eviction.bytes), kubelet.guessed ? "kept free (a guess)" : "kept free",
               "or the kubelet evicts pods"});
  }
  return paint(Colour::bold, printable(heading)) + "\n" + usage_bar(filesystem, watermarks) + table.text() + "\n";
}

std::string resources_text(const Resources& resources) {
  Table table{{{}, {}}};
  table.add({"memory",
             fmt::format("{} of {} available", to_string(resources.memory_available), to_string(resources.memory))});
  table.add({"CPUs", fmt::format("{:g}", resources.cpus)});
  for (const Gpu& gpu : resources.gpus) {
    table.add({"GPU", fmt::format("{} {}{}", gpu.vendor, gpu.model, gpu.memory ? ", " + to_string(*gpu.memory) : "")});
  }
  table.add({"native", join(names_of(resources.native), ", ")});
  table.add({"emulated", resources.emulated.empty() ? "none" : join(names_of(resources.emulated), ", ")});
  return table.text();
}

std::string jobs_text(const std::vector<Lease>& jobs, TimePoint now) {
  using enum Table::Align;
  Table table{{{"JOB"}, {"STATE"}, {"NEEDS", right}, {"PEAK", right}}};
  for (const Lease& job : jobs) {
    table.add({shortened(job.job),
               (job.admitted ? "running for " : "waiting for ") + to_string(now - job.admitted.value_or(job.asked)),
               to_string(job.total(&JobDisk::need).bytes), to_string(job.total(&JobDisk::peak).bytes)});
  }
  return table.empty() ? "" : "\n" + table.text();
}

std::string pauses_text(const std::vector<Pause>& pauses, TimePoint now) {
  constexpr std::size_t kPausesShown = 5;
  const std::vector<std::vector<std::string>> rows = pause_rows(pauses, now, kPausesShown);
  Table table{{{"PAUSED"}, {"WHEN"}, {"FOR", Table::Align::right}, {"WHY"}}};
  for (std::size_t i = 1; i < rows.size(); ++i) table.add(rows[i]);
  return table.empty() ? "" : "\n" + table.text();
}

Json job_json(const Lease& job) {
  return Json::object({{"job", job.job},
                       {"run", job.run},
                       {"runner", job.runner},
                       {"waiting", !job.admitted},
                       {"since", to_rfc3339(job.admitted.value_or(job.asked))},
                       {"need", job.total(&JobDisk::need).bytes},
                       {"peak", job.total(&JobDisk::peak).bytes}});
}

Json filesystem_json(const Inventory::FilesystemFacts& filesystem, const Account& account) {
  const auto owner_json = [](const Account::Owner& owner) {
    return Json::object({{"kind", owner.kind},
                         {"name", owner.name},
                         {"bytes", owner.size.bytes},
                         {"inodes", owner.size.inodes},
                         {"estimated", owner.estimated}});
  };
  return Json::object({{"mount", filesystem.mount.native()},
                       {"type", filesystem.type},
                       {"watched", filesystem.watched},
                       {"size", filesystem.size.bytes},
                       {"used", filesystem.used.bytes},
                       {"available", filesystem.available.bytes},
                       {"inodes", filesystem.size.inodes},
                       {"inodes_used", filesystem.used.inodes},
                       {"inodes_available", filesystem.available.inodes},
                       {"owners", Json::array(account.owners, owner_json)},
                       {"shared", account.shared},
                       {"unaccounted", account.unaccounted},
                       {"kept_free", filesystem.kubelet.eviction.bytes},
                       {"kept_free_is_guess", filesystem.kubelet.guessed}});
}

}  // namespace

std::string status_text(const Status& status, const Watermarks& watermarks) {
  const auto& [inventory, accounts, resources, jobs, pauses, spare] = status;
  std::string text;
  for (std::size_t i = 0; i < accounts.size(); ++i)
    text += filesystem_text(inventory.filesystems[i], accounts[i], watermarks);
  if (spare) text += printable(spare->describe()) + "\n\n";
  return text + resources_text(resources) + jobs_text(jobs, inventory.time) + pauses_text(pauses, inventory.time);
}

std::string status_json(const Status& status) {
  const auto& [inventory, accounts, resources, jobs, pauses, spare] = status;
  std::vector<Json> filesystems;
  for (std::size_t i = 0; i < accounts.size(); ++i)
    filesystems.push_back(filesystem_json(inventory.filesystems[i], accounts[i]));
  const auto source_json = [](const Inventory::SourceFacts& source) {
    return Json::object({{"kind", source.kind->name}, {"name", source.name}, {"problem", source.problem}});
  };
  const auto gpu_json = [](const Gpu& gpu) {
    return Json::object({{"vendor", gpu.vendor}, {"model", gpu.model}, {"memory", gpu.memory}});
  };
  return json_output(
      {{"filesystems", Json::array(filesystems)},
       {"sources", Json::array(inventory.sources, source_json)},
       {"memory", Json::object({{"total", resources.memory}, {"available", resources.memory_available}})},
       {"cpus", resources.cpus},
       {"gpus", Json::array(resources.gpus, gpu_json)},
       {"platforms",
        Json::object({{"native", names_of(resources.native)}, {"emulated", names_of(resources.emulated)}})},
       {"jobs", Json::array(jobs, job_json)},
       {"pauses", pauses_json(pauses, inventory.time)},
       {"spare", spare_room_json(spare)},
       {"warnings", inventory.warnings}});
}

}  // namespace headroom
