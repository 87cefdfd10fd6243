#include "commands/du.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/word_list.h"
#include "render/items.h"
#include "render/projects.h"

namespace headroom {
namespace {

constexpr std::size_t kLinesShown = 40;

std::string parse_grouping(const std::string& text) {
  std::string word = to_lower(trim(text));
  if (is_among(word, "size project order")) return word;
  throw Error{ErrorKind::usage, fmt::format("nothing is listed by \"{}\"", text), Hint{"use size, project or order"}};
}

}  // namespace

Reply run_du(const Arguments& arguments) {
  refuse_beside(arguments, "--other", {"--by", "--project"});
  if (arguments.has("--other")) return perform(arguments, "du-other", Json::object({}));
  const std::string by = arguments.parsed("--by", parse_grouping).value_or("size");
  // An agent from before these options refuses another operation, where it would pass over a parameter.
  return perform(
      arguments, by == "size" && !arguments.has("--project") ? "du" : "du-by",
      Json::object({{"all", arguments.has("--all")}, {"by", by}, {"project", arguments.value("--project")}}));
}

Reply list_usage(Host& host, const Json& parameters, bool json) {
  const std::size_t limit = parameters["all"].boolean() ? SIZE_MAX : kLinesShown;
  const auto is_asked_for = [pattern = parameters["project"]](const std::string& project) {
    return pattern.is_null() || project == pattern.string() ||
           matches_pattern(to_lower(pattern.string()), to_lower(project));
  };
  if (parameters["by"].string() == "project") {
    const Inventory inventory = host.scan(Purpose::account);
    std::vector<ProjectUsage> projects = sum_by_project(inventory, find_portions(inventory, Usage{inventory}));
    std::erase_if(projects, [&](const ProjectUsage& project) { return !is_asked_for(project.name); });
    return {json ? projects_json(projects, inventory.warnings) : projects_text(projects, limit), inventory.warnings};
  }

  Inventory inventory = host.scan(Purpose::decide);
  const KeepRules rules = host.keep_rules_to_show();
  if (rules.ledger_problem) inventory.warnings.push_back(*rules.ledger_problem);
  const Holds holds = find_holds(inventory, rules);
  std::vector<ItemUsage> items = rank_by_size(inventory, Usage{inventory}, holds);
  std::erase_if(items, [&](const ItemUsage& each) {
    const std::vector<std::string> projects = projects_of(inventory.items[each.item].origin);
    return projects.empty() ? !is_asked_for("") : std::ranges::none_of(projects, is_asked_for);
  });
  if (parameters["by"].string() == "order")
    std::ranges::stable_sort(items, {}, [](const ItemUsage& each) { return each.order.value_or(SIZE_MAX); });
  return {json ? items_json(inventory, items, holds) : items_text(inventory, items, holds, limit), inventory.warnings};
}

}  // namespace headroom
