#include "render/items.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "render/projects.h"
#include "render/prune.h"
#include "render/table.h"

namespace headroom {
namespace {

constexpr std::size_t kPartnersShown = 5;

std::string last_use(const Inventory& inventory, const Item& item) {
  return item.last_used == TimePoint{} ? "unknown" : to_string(inventory.time - item.last_used) + " ago";
}

Json text_or_null(const std::string& text) { return text.empty() ? Json{} : Json{text}; }

Json item_json(const Inventory& inventory, const ItemUsage& usage, const Hold* hold) {
  const Inventory::ItemFacts& item = inventory.items[usage.item];
  return Json::object({{"source", inventory.sources[item.source].name},
                       {"kind", to_string(item.kind)},
                       {"id", item.id},
                       {"name", item.name()},
                       {"names", item.names},
                       {"exclusive", usage.exclusive.bytes},
                       {"shared", usage.shared.bytes},
                       {"exclusive_inodes", usage.exclusive.inodes},
                       {"last_used", item.last_used == TimePoint{} ? Json{} : Json{to_rfc3339(item.last_used)}},
                       {"uses", item.uses},
                       {"kept", hold != nullptr ? Json{hold->reason} : Json{}},
                       {"projects", projects_of(item.origin)},
                       {"project_is_guess", item.origin.projects.empty() && !item.origin.guessed_project.empty()},
                       {"description", text_or_null(item.description)},
                       {"dockerfile", text_or_null(item.origin.dockerfile)},
                       {"stage", text_or_null(item.origin.stage)},
                       {"instruction", text_or_null(item.origin.instruction)},
                       {"cause", item.debris ? Json{item.debris->cause} : Json{}},
                       {"remedy", item.debris ? Json{item.debris->remedy} : Json{}}});
}

std::string fate(const Explanation& explanation) {
  std::string text;
  for (const Hold& hold : explanation.holds) {
    text += fmt::format("  {}: {}{}\n", text.empty() ? "stays" : "also", printable(hold.reason),
                        hold.kind == Hold::Kind::only_copy ? " (push it, or list it in prune_unpushed)" : "");
  }
  if (!text.empty()) return text;
  if (!explanation.turn) return "  stays: removing it would free nothing, as what stays holds the same data\n";
  return fmt::format("  may go: number {} of {}, once a prune needs more than {}\n", explanation.turn->position,
                     explanation.turn->of, to_string(explanation.turn->freed_before));
}

void add_rank(const Item& item, const Explanation& explanation, Table& facts) {
  if (item.kind == ItemKind::pod) return;
  facts.add(
      {"reuse", fmt::format("{:.2g}% within an hour, from {:.1f} recent uses{}", explanation.chance_of_reuse * 100,
                            item.recent_uses, item.superseded ? "; a newer one has replaced it" : "")});
  const Explanation::Weight& weight = explanation.weight;
  if (!weight.loss_per_gib()) return;
  if (weight.items > 1) {
    facts.add({"goes with", fmt::format("{}; together they free {}", counted(weight.items - 1, "other item"),
                                        to_string(weight.freed.bytes))});
  }
  facts.add({"restoring", fmt::format("{} for {} ({})", seconds_text(weight.stake.seconds),
                                      to_string(weight.freed.bytes), weight.evidence())});
  if (weight.stake.cached > Bytes{})
    facts.add({"in the cache", fmt::format("{} of that would come back from it",
                                           to_string(std::min(weight.stake.cached, weight.freed.bytes)))});
  facts.add({"expected loss", fmt::format("{:.3g}s for each GiB freed; the least goes first", *weight.loss_per_gib())});
}

Json rank_json(const Item& item, const Explanation& explanation) {
  const Explanation::Weight& weight = explanation.weight;
  return Json::object({{"chance_of_reuse", explanation.chance_of_reuse},
                       {"recent_uses", item.recent_uses},
                       {"superseded", item.superseded},
                       {"items", weight.items},
                       {"bytes", weight.freed.bytes},
                       {"restore_seconds", weight.stake.seconds},
                       {"cached_bytes", std::min(weight.stake.cached, weight.freed.bytes)},
                       {"evidence", weight.evidence()},
                       {"loss_per_gib", weight.loss_per_gib()}});
}

std::string explanation_text(const Inventory& inventory, const Explanation& explanation) {
  const Inventory::ItemFacts& item = inventory.items[explanation.usage.item];
  Table facts{{{}, {}}, "  "};
  facts.add({"source", inventory.sources[item.source].name});
  facts.add({"id", item.id});
  if (item.names.size() > 1) facts.add({"names", join(item.names, ", ")});
  if (!item.origin.projects.empty()) facts.add({"projects", join(item.origin.projects, ", ")});
  if (item.origin.projects.empty() && !item.origin.guessed_project.empty())
    facts.add({"project", item.origin.guessed_project + " (a guess, from its source or its name)"});
  if (item.debris) facts.add({"likely cause", item.debris->cause});
  if (item.debris) facts.add({"remedy", item.debris->remedy});
  facts.add({"last used", fmt::format("{} ({})", last_use(inventory, item), counted(item.uses, "use"))});
  const Space exclusive = explanation.usage.exclusive;
  facts.add({"exclusive", fmt::format("{}, {}", to_string(exclusive.bytes), counted(exclusive.inodes, "inode"))});
  facts.add({"shared", to_string(explanation.usage.shared.bytes)});
  const std::size_t shown = std::min(explanation.partners.size(), kPartnersShown);
  for (const Explanation::Partner& partner : std::span{explanation.partners}.first(shown)) {
    const Item& other = inventory.items[partner.item];
    facts.add(
        {"", fmt::format("{} with {} {}", to_string(partner.common), to_string(other.kind), shortened(other.name()))});
  }
  if (shown < explanation.partners.size())
    facts.add({"", fmt::format("and with {} more", explanation.partners.size() - shown)});
  add_rank(item, explanation, facts);
  return printable(fmt::format("{} {}", to_string(item.kind), item.name())) + "\n" + facts.text() + fate(explanation);
}

}  // namespace

std::string seconds_text(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{:.1f}s", seconds);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

std::string items_text(const Inventory& inventory, const std::vector<ItemUsage>& items, const Holds& holds,
                       std::size_t limit) {
  if (items.empty()) return "No items.\n";
  using enum Table::Align;
  Table table{{{"EXCLUSIVE", right},
               {"SHARED", right},
               {"INODES", right},
               {"LAST USED"},
               {"GOES", right},
               {"PROJECT"},
               {"KIND"},
               {"NAME"},
               {"KEPT"}}};
  const std::span shown = std::span{items}.first(std::min(limit, items.size()));
  for (const ItemUsage& usage : shown) {
    const Inventory::ItemFacts& item = inventory.items[usage.item];
    table.add({to_string(usage.exclusive.bytes), to_string(usage.shared.bytes), std::to_string(usage.exclusive.inodes),
               last_use(inventory, item), usage.order ? fmt::format("#{}", *usage.order) : "",
               projects_label(item.origin), to_string(item.kind),
               item.names.empty() ? shortened(item.name()) : item.name(),
               holds[usage.item] ? shortened(holds[usage.item]->reason) : ""});
  }
  if (shown.size() == items.size()) return table.text();
  Bytes rest;
  for (const ItemUsage& usage : std::span{items}.subspan(shown.size())) rest += usage.exclusive.bytes;
  return table.text() +
         fmt::format("{} more hold {} exclusively; --all lists them.\n", items.size() - shown.size(), to_string(rest));
}

std::string items_json(const Inventory& inventory, const std::vector<ItemUsage>& items, const Holds& holds) {
  const auto convert = [&](const ItemUsage& usage) {
    return item_json(inventory, usage, holds[usage.item] ? &*holds[usage.item] : nullptr).with("order", usage.order);
  };
  return json_output({{"items", Json::array(items, convert)}, {"warnings", inventory.warnings}});
}

std::string why_text(const Inventory& inventory, const std::vector<Explanation>& explanations,
                     const std::vector<RemovalRecord>& removals) {
  std::vector<std::string> parts;
  parts.reserve(explanations.size() + removals.size());
  for (const Explanation& explanation : explanations) parts.push_back(explanation_text(inventory, explanation));
  for (const RemovalRecord& removal : removals) {
    parts.push_back(printable(fmt::format("{} {} was removed {} ago for {}: {}", to_string(removal.kind), removal.name,
                                          to_string(inventory.time - removal.time), to_string(removal.planned.bytes),
                                          removal.reason)) +
                    "\n");
  }
  return join(parts, "\n");
}

std::string why_json(const Inventory& inventory, const std::vector<Explanation>& explanations,
                     const std::vector<RemovalRecord>& removals) {
  const auto partner_json = [&](const Explanation::Partner& partner) {
    const Item& other = inventory.items[partner.item];
    return Json::object(
        {{"kind", to_string(other.kind)}, {"id", other.id}, {"name", other.name()}, {"bytes", partner.common}});
  };
  const auto convert = [&](const Explanation& explanation) {
    const std::optional<Explanation::Turn>& turn = explanation.turn;
    return item_json(inventory, explanation.usage, explanation.holds.empty() ? nullptr : explanation.holds.data())
        .with("holds", Json::array(explanation.holds,
                                   [](const Hold& hold) {
                                     return Json::object({{"reason", hold.reason}, {"yields", hold.yields}});
                                   }))
        .with("shared_with", Json::array(explanation.partners, partner_json))
        .with("rank", rank_json(inventory.items[explanation.usage.item], explanation))
        .with("turn",
              turn ? Json::object({{"position", turn->position}, {"of", turn->of}, {"after_bytes", turn->freed_before}})
                   : Json{});
  };
  return json_output({{"items", Json::array(explanations, convert)},
                      {"removed", Json::array(removals, removal_json)},
                      {"warnings", inventory.warnings}});
}

}  // namespace headroom
