#include "store/state/origins.h"

#include "base/text.h"

namespace headroom {

Origins read_origins(Database& database, const std::string& source) {
  Origins origins;
  Statement row = database.query(
      "SELECT id, projects, guessed_project, dockerfile, stage, instruction FROM origins WHERE source = ?", {source});
  while (row.next()) {
    const std::string list = row.text(1);
    const std::vector<std::string_view> projects = split(list, '\0');
    origins.by_id[row.text(0)] = {
        {projects.begin(), projects.end()}, row.text(2), row.text(3), row.text(4), row.text(5)};
  }
  Statement read = database.query("SELECT time FROM builds_read WHERE source = ?", {source});
  if (read.next()) origins.builds_read = read.time(0);
  return origins;
}

void write_origins(Database& database, const std::string& source, const Origins& before, const Origins& now) {
  for (const auto& [id, origin] : before.by_id) {
    if (!now.by_id.contains(id)) database.run("DELETE FROM origins WHERE source = ? AND id = ?", {source, id});
  }
  Statement rows = database.query("INSERT OR REPLACE INTO origins VALUES (?, ?, ?, ?, ?, ?, ?)");
  for (const auto& [id, origin] : now.by_id) {
    const auto old = before.by_id.find(id);
    if (old != before.by_id.end() && old->second == origin) continue;
    rows.bind({source, id, join(origin.projects, std::string_view{"\0", 1}), origin.guessed_project, origin.dockerfile,
               origin.stage, origin.instruction})
        .next();
  }
  if (now.builds_read != before.builds_read)
    database.run("INSERT OR REPLACE INTO builds_read VALUES (?, ?)", {source, now.builds_read});
}

}  // namespace headroom
