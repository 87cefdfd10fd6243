#include "core/setup/journal.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "core/setup/mirror_settings.h"

namespace headroom {
namespace {

using Reader = SettingsFile::Reader;

bool starts_with_table(std::string_view text) {
  const auto lines = bare_lines(text);
  return !lines.empty() && lines.front().second.starts_with('[');
}

/// False if the edit is not there as it was made, or if the file would mean something else without it.
bool take_out(FileChange& change, const Edit& edit) {
  std::string text = change.after.value();
  std::size_t at = text.rfind(edit.added);
  const auto is_in_comment = [&] { return text.find('#', text.rfind('\n', at) + 1) < at; };
  while (at != std::string::npos && change.file.reader != Reader::docker && is_in_comment())
    at = text.rfind(edit.added, at - 1);
  if (at == std::string::npos) return false;
  // Keys that have been added to the table would fall to the one before it.
  const std::string_view rest = std::string_view{text}.substr(at + edit.added.size());
  if (starts_with_table(edit.added) && !bare_lines(rest).empty() && !starts_with_table(rest)) return false;
  text.replace(at, edit.added.size(), edit.removed);
  try {
    change.file.check(text);
  } catch (const Error&) {
    return false;
  }
  change.after = text;
  change.edits.push_back({edit.added, edit.removed});
  return true;
}

/// Tools rewrite daemon.json in layouts of their own.
void take_out_of_rewritten(FileChange& change, const Edit& edit) {
  const std::size_t start = edit.added.find("http://");
  const std::string url = edit.added.substr(start, edit.added.find('"', start) - start);
  if (std::ranges::count(docker_mirrors(change.after), url) == 0) return;
  change.after = without_docker_mirror(change.after.value(), url);
  change.edits.push_back({fmt::format("\"{}\"", url)});
}

void refuse_if_changed(const FileChange& change) {
  if (change.file.read() == change.before) return;
  throw Error{ErrorKind::failed, change.file.path.native() + " has changed meanwhile", Hint{"run the command again"}};
}

}  // namespace

SetupJournal::SetupJournal(const Path& state_folder) : path_{state_folder / "setup.json"} {
  for (const Json& each : Json::parse(read_file(path_).value_or("{}"), path_.native())["files"].elements()) {
    Entry entry{{each["path"].string(), static_cast<Reader>(each["reader"].integer()),
                 static_cast<uid_t>(each["user"].integer()), static_cast<gid_t>(each["group"].integer())}};
    if (!each["made_below"].is_null()) entry.made_below = each["made_below"].string();
    for (const Json& edit : each["edits"].elements())
      entry.edits.push_back({edit["removed"].string(), edit["added"].string()});
    entries_.push_back(std::move(entry));
  }
}

void SetupJournal::apply(SetupPlan& plan) {
  for (FileChange& change : std::exchange(plan.changes, {})) {
    try {
      make(change);
      plan.changes.push_back(std::move(change));
    } catch (const Error& error) {
      if (change.file.reader == Reader::headroom) throw;
      plan.warnings.push_back(fmt::format("{} stays as it is: {}", change.file.path.native(), error.describe()));
    }
  }
}

void SetupJournal::make(const FileChange& change) {
  refuse_if_changed(change);
  auto entry = std::ranges::find(entries_, change.file.path, [](const Entry& each) { return each.file.path; });
  if (entry == entries_.end()) entry = entries_.insert(entry, {change.file});
  if (!change.before && !entry->made_below) entry->made_below = change.file.existing_folder();
  for (const Edit& edit : change.edits) {
    std::erase(entry->edits, edit);
    entry->edits.push_back(edit);
  }
  save();
  change.file.write(change.after.value());
}

SetupPlan SetupJournal::plan_undo() const {
  SetupPlan plan;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    const std::string name = entry->file.path;
    try {
      FileChange change{entry->file};
      if (!change.before) continue;
      for (auto edit = entry->edits.rbegin(); edit != entry->edits.rend(); ++edit) {
        if (take_out(change, *edit)) continue;
        if (entry->file.reader == Reader::docker) {
          take_out_of_rewritten(change, *edit);
        } else if (trim(edit->added) != "[cache]") {
          plan.warnings.push_back(fmt::format("{} has been edited since, so what is left of {} stays in it", name,
                                              bare_lines(edit->added).front().second));
        }
      }
      if (entry->made_below && trim(*change.after).empty()) change.after.reset();
      if (!change.edits.empty()) plan.changes.push_back(std::move(change));
    } catch (const Error& error) {
      plan.warnings.push_back(fmt::format("{} stays as it is: {}", name, error.describe()));
    }
  }
  return plan;
}

void SetupJournal::undo(const SetupPlan& plan) {
  for (const FileChange& change : plan.changes) {
    refuse_if_changed(change);
    const auto entry = std::ranges::find(entries_, change.file.path, [](const Entry& each) { return each.file.path; });
    change.after ? change.file.write(*change.after) : change.file.remove(entry->made_below.value());
    entries_.erase(entry);
    save();
  }
  const auto is_readable = [](const Entry& entry) {
    try {
      const FileChange unchanged{entry.file};
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  if (std::erase_if(entries_, is_readable) > 0) save();
}

void SetupJournal::save() const {
  if (entries_.empty()) return void(::unlink(path_.c_str()));
  const auto edit_json = [](const Edit& edit) {
    return Json::object({{"removed", edit.removed}, {"added", edit.added}});
  };
  const auto entry_json = [&](const Entry& entry) {
    return Json::object({{"path", entry.file.path.native()},
                         {"reader", static_cast<int>(entry.file.reader)},
                         {"user", entry.file.user},
                         {"group", entry.file.group},
                         {"made_below", entry.made_below ? Json{entry.made_below->native()} : Json{}},
                         {"edits", Json::array(entry.edits, edit_json)}});
  };
  write_file(path_, Json::object({{"files", Json::array(entries_, entry_json)}}).pretty());
}

}  // namespace headroom
