#include <fmt/core.h>

#include <algorithm>

#include "core/jobs/origins.h"
#include "oci/reference.h"

namespace headroom {
namespace {

/// What follows `prefix` in `text`, if that has it.
std::optional<std::string> after(const std::string& text, std::string_view prefix) {
  const std::size_t at = text.find(prefix);
  return at == std::string::npos ? std::nullopt : std::optional{text.substr(at + prefix.size())};
}

std::string title_of_base(const Inventory& inventory, const Inventory::ItemFacts& record) {
  const std::optional<Reference> base = Reference::try_parse(after(record.description, "pulled from ").value_or(""));
  if (base) return "FROM " + base->at(base->tag).familiar();
  if (record.images.empty()) return {};
  const std::size_t smallest = std::ranges::min(record.images, {}, [&](std::size_t image) {
    return std::pair{inventory.items[image].layers.size(), inventory.items[image].names.empty()};
  });
  return "base layer of " + inventory.items[smallest].name();
}

/// BuildKit describes a record as "mount / from exec /bin/sh -c make", "cached mount /root/.cache from exec …",
/// "[build 2/4] COPY . ." or "local source for context".
std::string title_of(const Inventory& inventory, Inventory::ItemFacts& record) {
  if (record.restore == Restore::pull) return title_of_base(inventory, record);
  const std::string& description = record.description;
  Origin& origin = record.origin;
  if (description.starts_with("local source for ")) return "build " + *after(description, " for ");
  const std::optional<std::string> command = after(description, " from exec ");
  if (origin.instruction.empty() && command) {
    origin.instruction = "RUN " + (command->starts_with("/bin/sh -c ") ? *after(*command, " -c ") : *command);
  } else if (origin.instruction.empty()) {
    const PastBuild::Step step = step_named(description);
    std::tie(origin.stage, origin.instruction) = std::tie(step.stage, step.instruction);
  }
  if (origin.instruction.empty()) return {};

  std::string title = origin.instruction;
  if (!origin.stage.empty()) title = fmt::format("[{}] {}", origin.stage, title);
  if (!origin.dockerfile.empty()) title = fmt::format("{} {}", origin.dockerfile, title);
  if (command && description.starts_with("cached mount "))
    title = fmt::format("cache mount {} of {}",
                        after(description.substr(0, description.find(" from exec ")), "mount ").value_or(""), title);
  return title;
}

}  // namespace

void give_titles(Inventory& inventory) {
  for (Inventory::ItemFacts& item : inventory.items) {
    if (item.kind == ItemKind::build_cache) item.title = title_of(inventory, item);
  }
}

}  // namespace headroom
