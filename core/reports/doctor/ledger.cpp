#include <fmt/core.h>

#include "base/text.h"
#include "core/reports/doctor/checks.h"
#include "store/state/ledger_repair.h"
#include "store/state/pin_copy.h"

namespace headroom {
namespace {

Finding report_of(const LedgerRepair& repair) {
  Finding finding{.level = repair.has_all_pins ? Finding::Level::ok : Finding::Level::advice,
                  .summary = fmt::format("Repaired, with {}. Pruning goes on.", counted(repair.pins.size(), "pin"))};
  for (const std::string& pin : repair.pins) finding.details.push_back("Kept the pin " + pin);
  if (!repair.has_all_pins)
    finding.details.emplace_back("Other pins may be lost. Set them again now: headroom pin NAME");
  if (!repair.lost_tables.empty()) finding.details.push_back("Lost the records of: " + join(repair.lost_tables, ", "));
  finding.details.push_back("The damaged file is kept as " + repair.kept_as.native());
  return finding;
}

Finding check_pins(Host& host, bool repair) {
  const std::vector<std::string> lost = PinCopy{host.state_folder()}.lost(host.pins());
  if (lost.empty()) return {.summary = fmt::format("Sound, with {}.", counted(host.pins().size(), "pin"))};
  if (!repair) {
    return {.level = Finding::Level::problem,
            .summary = "It has lost the pins " + join(lost, ", "),
            .details = {"Nothing is pruned until they are back: headroom doctor --repair"}};
  }
  for (const std::string& pin : lost) host.ledger().pin(pin, wall_time());
  return {.summary = "Put back the pins " + join(lost, ", ")};
}

}  // namespace

Findings check_ledger(const Examination& examination) {
  Host& host = examination.host;
  const Path file = host.state_folder() / Ledger::kFileName;
  const std::optional<std::string> damage = ledger_damage(file);
  if (!damage) return {check_pins(host, examination.repair)};
  if (examination.repair) return {report_of(repair_ledger(file, wall_time())), check_pins(host, true)};
  return {{.level = Finding::Level::problem,
           .summary = *damage,
           .details = {"It holds the pins, and nothing is pruned while they cannot be read.",
                       "Restore it from a backup, or keep what can be read with: headroom doctor --repair"}}};
}

}  // namespace headroom
