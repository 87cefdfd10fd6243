#include "store/state/history.h"

#include <algorithm>

namespace headroom {
namespace {

/// Applying the bounds reads every description, so it is done only once in so many uses.
constexpr std::int64_t kUsesPerTrim = 1000;

std::int64_t latest_number(Database& database) {
  Statement row = database.query("SELECT coalesce(max(number), 0) FROM history");
  row.next();
  return row.integer(0);
}

/// A description has the number of the last use that needed it, so the two tables are cut at the same place.
void trim(Database& database, std::int64_t latest) {
  std::int64_t cut = latest - kMostHistoryUses;
  Bytes text;
  for (Statement row = database.query("SELECT number, length(description) FROM history_items ORDER BY number DESC");
       text <= kMostHistoryText && row.next();) {
    text += row.bytes(1);
    if (text > kMostHistoryText) cut = std::max(cut, row.integer(0));
  }
  database.run("DELETE FROM history WHERE number <= ?", {cut});
  database.run("DELETE FROM history_items WHERE number <= ?", {cut});
}

}  // namespace

UseHistory read_history(Database& database) {
  UseHistory history;
  for (Statement row = database.query("SELECT time, item FROM history ORDER BY time, number"); row.next();) {
    history.uses.push_back({row.time(0), row.text(1)});
  }
  for (Statement row = database.query("SELECT item, description FROM history_items"); row.next();) {
    history.descriptions[row.text(0)] = row.text(1);
  }
  return history;
}

void append_history(Database& database, const UseHistory& more) {
  const std::int64_t before = latest_number(database);
  std::int64_t number = before;
  Statement uses = database.query("INSERT INTO history VALUES (?, ?, ?)");
  for (const UseHistory::Use& use : more.uses) uses.bind({++number, use.time, use.item}).next();
  Statement items = database.query("INSERT OR REPLACE INTO history_items VALUES (?, ?, ?)");
  for (const auto& [item, description] : more.descriptions) items.bind({item, number, description}).next();
  if (number / kUsesPerTrim > before / kUsesPerTrim) trim(database, number);
}

}  // namespace headroom
