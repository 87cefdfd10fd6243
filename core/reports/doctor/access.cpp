#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/reports/doctor/checks.h"
#include "os/resources.h"

namespace headroom {

Findings check_rights(const Examination& examination) {
  if (const std::optional<std::string>& trouble = examination.host.index().trouble()) {
    return {
        problem("The index cannot be written: " + *trouble, {"Make room, or name a writable folder with --state."})};
  }
  if (::geteuid() == 0) return {{.summary = "headroom works as root."}};
  return {
      advice("headroom works without root, so it can only estimate what a rootful engine holds, and prunes none of it.",
             {"Start the agent as root and join its group, or use sudo."})};
}

Findings check_sources(const Examination& examination) {
  const Inventory& inventory = examination.inventory;
  Findings findings;
  for (std::size_t i = 0; i < inventory.sources.size(); ++i) {
    const Inventory::SourceFacts& source = inventory.sources[i];
    const auto items = std::ranges::count(inventory.items, i, &Inventory::ItemFacts::source);
    findings.push_back(
        source.problem
            ? problem(fmt::format("{} {}: {}", source.kind->name, source.name, *source.problem))
            : Finding{.summary = fmt::format("{} {} has {}.", source.kind->name, source.name, counted(items, "item"))});
  }
  if (!findings.empty()) return findings;
  return {advice("No source was found.", {"Start an engine, or add a [[source]] table to the configuration."})};
}

Findings check_watermarks(const Examination& examination) {
  const Watermarks& marks = examination.host.config().watermarks;
  Findings findings;
  for (const Inventory::FilesystemFacts& filesystem : examination.inventory.filesystems) {
    if (!filesystem.watched) continue;
    const Bytes high = marks.high_of(filesystem.size).bytes;
    const Bytes capacity = filesystem.used.bytes + filesystem.available.bytes;
    if (high < capacity) continue;
    findings.push_back(
        problem(fmt::format("{} holds {} in all, so it can never have the high watermark of {} available.",
                            filesystem.mount.native(), to_string(capacity), to_string(high)),
                {"Lower the watermarks, or give them as percentages."}));
  }
  return findings;
}

Findings check_emulators(const Examination& examination) {
  if (std::ranges::none_of(examination.inventory.sources, [](const auto& source) { return source.engine.has_value(); }))
    return {};
  const std::vector<Platform> emulated = read_resources().emulated;
  if (!emulated.empty()) return {{.summary = fmt::format("Containers can run {}.", to_string(emulated))}};
  return {advice("None works in containers, so RUN steps for other platforms fail unless the builder brings its own.",
                 {"An emulator counts only if binfmt_misc has it with the F flag.",
                  "On Debian and Ubuntu: sudo apt install qemu-user-static"})};
}

}  // namespace headroom
