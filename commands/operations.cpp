#include "commands/operations.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "commands/du.h"
#include "core/eviction/replay/replay.h"
#include "core/host/preset.h"
#include "core/host/prune.h"
#include "core/planner/host_facts.h"
#include "core/reports/explanation.h"
#include "model/naming.h"
#include "oci/reference.h"
#include "render/dedupe.h"
#include "render/doctor.h"
#include "render/items.h"
#include "render/other.h"
#include "render/page/page.h"
#include "render/prune.h"
#include "render/status.h"
#include "render/table.h"
#include "store/state/pin_copy.h"

namespace headroom {
namespace {

constexpr std::size_t kRemovalsShown = 5;

struct Call {
  Host& host;
  const Json& arguments;
  bool json;
  uid_t user;
  const std::stop_token& stop;
};

Reply status(const Call& call) {
  const Status found = find_status(call.host, call.arguments["folder"].string());
  return {call.json ? status_json(found) : status_text(found, call.host.config().watermarks), found.inventory.warnings};
}

KeepRules rules_to_show(const Host& host, Inventory& inventory) {
  KeepRules rules = host.keep_rules_to_show();
  if (rules.ledger_problem) inventory.warnings.push_back(*rules.ledger_problem);
  return rules;
}

Reply du(const Call& call) { return list_usage(call.host, call.arguments, call.json); }

Reply du_other(const Call& call) {
  const Inventory inventory = call.host.scan(Purpose::account);
  const std::vector<OtherUsage> usage = find_other_usage(inventory, call.stop);
  return {call.json ? other_json(usage, inventory.warnings) : other_text(usage), inventory.warnings};
}

std::vector<std::size_t> items_named(const Inventory& inventory, const std::string& pattern) {
  std::vector<std::size_t> found;
  for (std::size_t item = 0; item < inventory.items.size(); ++item) {
    const Item& each = inventory.items[item];
    if (names_item(pattern, each) || each.name() == pattern || each.description == pattern) found.push_back(item);
  }
  return found;
}

Reply why(const Call& call) {
  const std::string pattern = call.arguments["item"].string();
  Inventory inventory = call.host.scan(Purpose::decide);
  const KeepRules rules = rules_to_show(call.host, inventory);
  const std::vector<std::size_t> items = items_named(inventory, pattern);
  std::vector<RemovalRecord> removals;
  if (items.empty()) removals = call.host.ledger().removals();
  std::erase_if(removals, [&](const RemovalRecord& removal) {
    return !names_item(pattern, {.kind = removal.kind, .id = removal.id, .names = {removal.name}});
  });
  removals.resize(std::min(removals.size(), kRemovalsShown));
  if (items.empty() && removals.empty()) {
    inventory.warnings.insert(inventory.warnings.begin(), fmt::format("no item is called \"{}\"", pattern));
    throw Error{ErrorKind::failed, join(inventory.warnings, "; "), Hint{"headroom du lists the items"}};
  }
  const std::vector<Explanation> found = explain(inventory, Usage{inventory}, rules, items);
  return {call.json ? why_json(inventory, found, removals) : why_text(inventory, found, removals), inventory.warnings};
}

Reply prune_now(const Call& call) {
  const auto amount = [&](const char* key, Amount (*parse)(std::string_view)) {
    return call.arguments[key].is_null() ? std::nullopt : std::optional{parse(call.arguments[key].string())};
  };
  const std::optional<Amount> bytes = amount("free", parse_size);
  const std::optional<Amount> inodes = amount("free_inodes", parse_count);
  const std::string only_on = call.arguments["mount"].string();
  const auto room = [&](const Filesystem& filesystem) -> Room {
    if (!only_on.empty() && filesystem.mount != only_on) return {};
    if (!bytes && !inodes) return {call.host.config().watermarks.high_of(filesystem.size)};
    return {{bytes.value_or(Amount{}).of(filesystem.size.bytes), inodes.value_or(Amount{}).of(filesystem.size.inodes)}};
  };
  const PruneRequest request{room, call.arguments["dry_run"].boolean()};
  const PruneReport report =
      call.arguments["toolchains"].boolean()
          ? prune_with_toolchains(call.host, request, call.arguments["keep"].strings(), call.stop)
          : prune(call.host, request, call.stop);
  return {call.json ? prune_json(report) : prune_text(report), report.warnings,
          report.reached_goal() ? ExitCode::done : ExitCode::no_room};
}

Reply dedupe_now(const Call& call) {
  const DedupeReport report = call.host.dedupe(call.arguments["dry_run"].boolean(), call.stop);
  return {call.json ? dedupe_json(report) : dedupe_text(report), report.warnings};
}

Reply list_pins(const Call& call) {
  const std::vector<std::string> pins = call.host.pins();
  if (call.json) return {json_output({{"pins", pins}})};
  Table table{{{}}};
  for (const std::string& pin : pins) table.add({pin});
  return {table.empty() ? "Nothing is pinned.\n" : table.text()};
}

Reply pin(const Call& call) {
  const std::vector<std::string> patterns = call.arguments["patterns"].strings();
  for (const std::string& pattern : patterns) call.host.ledger().pin(pattern, wall_time());
  for (const std::string& pattern : patterns) PinCopy{call.host.state_folder()}.add(pattern);
  if (call.json) return list_pins(call);
  const Inventory inventory = call.host.scan(Purpose::decide);
  Reply reply{.warnings = inventory.warnings};
  for (const std::string& pattern : patterns) {
    const auto matches =
        std::ranges::count_if(inventory.items, [&](const Item& item) { return names_item(pattern, item); });
    reply.output +=
        printable(fmt::format("Pinned {}, which matches {} now.", pattern, counted(matches, "item"))) + "\n";
  }
  return reply;
}

Reply unpin(const Call& call) {
  const std::vector<std::string> patterns = call.arguments["patterns"].strings();
  const std::vector<std::string> pins = call.host.pins();
  for (const std::string& pattern : patterns) {
    if (std::ranges::count(pins, pattern) > 0) continue;
    throw Error{ErrorKind::usage, fmt::format("there is no pin \"{}\"", pattern), Hint{"headroom pin lists the pins"}};
  }
  Reply reply;
  for (const std::string& pattern : patterns) {
    PinCopy{call.host.state_folder()}.remove(pattern);
    call.host.ledger().unpin(pattern);
    reply.output += printable(fmt::format("Unpinned {}.", pattern)) + "\n";
  }
  return call.json ? list_pins(call) : reply;
}

Reply plan_facts(const Call& call) { return {answer_facts(call.host, call.arguments).dump()}; }
Reply plan_room(const Call& call) { return {answer_prune(call.host, call.arguments).dump()}; }

/// Counts a use that no engine reports: of "images" by reference, and of "contents" by chain ID, digest or item id.
Reply use(const Call& call) {
  std::vector<std::string> used = call.arguments["contents"].strings();
  for (const std::string& image : call.arguments["images"].strings()) used.push_back(familiar_name(image));
  const TimePoint now = wall_time();
  for (const std::string& each : used) call.host.note_use_by(call.user, {each, now});
  call.host.scan(Purpose::account);
  return {};
}

Reply overview_page(const Call& call) {
  const Overview overview = draw_overview(call.host, call.host.scan(Purpose::decide));
  return {page_html(overview, overview.find_benefit())};
}

Reply history(const Call& call) {
  const Inventory inventory = call.host.scan(Purpose::account);
  const std::vector<Lease> jobs =
      Ledger::exists_in(call.host.state_folder()) ? call.host.ledger().past_jobs({}, {}) : std::vector<Lease>{};
  return {trace_text(call.host.index().history(), jobs, room_for_items(inventory)), inventory.warnings};
}

Reply doctor(const Call& call, bool repair) {
  const Inventory inventory = call.host.scan(Purpose::decide);
  Examination examination{call.host, inventory, repair};
  if (const std::string builder = call.arguments["builder"].string(); !builder.empty()) {
    examination.builder = {EngineKind::buildkit, builder, call.arguments["isolated"].boolean()};
  }
  return {doctor_json(examine(examination))};
}

enum class Effect { none, unless_dry_run, always };

struct Operation {
  std::string_view name;
  Reply (*run)(const Call&);
  Effect effect;
};

constexpr std::array kOperations{
    Operation{"status", status, Effect::none},
    Operation{"du", du, Effect::none},
    Operation{"du-by", du, Effect::none},
    Operation{"why", why, Effect::none},
    Operation{"prune", prune_now, Effect::unless_dry_run},
    Operation{"pins", list_pins, Effect::none},
    Operation{"pin", pin, Effect::always},
    Operation{"unpin", unpin, Effect::always},
    Operation{"dedupe", dedupe_now, Effect::unless_dry_run},
    Operation{"doctor", [](const Call& call) { return doctor(call, false); }, Effect::none},
    Operation{"doctor-repair", [](const Call& call) { return doctor(call, true); }, Effect::always},
    Operation{kFactsOperation, plan_facts, Effect::none},
    Operation{kPruneOperation, plan_room, Effect::none},
    Operation{"du-other", du_other, Effect::always},  // It shows names that only root may list.
    Operation{"use", use, Effect::none},
    Operation{"history", history, Effect::none},
    Operation{kPageOperation, overview_page, Effect::none},
};

const Operation& operation_for(const Request& request) {
  const auto* found = std::ranges::find(kOperations, request.operation, &Operation::name);
  if (found != kOperations.end()) return *found;
  throw Error{ErrorKind::failed, fmt::format("the agent does not know the operation \"{}\"", request.operation),
              Hint{"restart it, if headroom was upgraded"}};
}

}  // namespace

Reply carry_out(Host& host, const Request& request, uid_t user, const std::stop_token& stop) {
  return operation_for(request).run({host, request.arguments, request.json, user, stop});
}

bool is_query(const Request& request) {
  const Effect effect = operation_for(request).effect;
  return effect == Effect::none || (effect == Effect::unless_dry_run && request.arguments["dry_run"].boolean());
}

}  // namespace headroom
