#include "store/state/ledger_repair.h"

#include <fmt/core.h>

#include "base/scope_exit.h"
#include "base/text.h"
#include "store/disk.h"
#include "store/state/ledger.h"

namespace headroom {
namespace {

namespace fs = std::filesystem;

constexpr Bytes kLargestLedger = gib(1);
/// Where the first page of an SQLite file says how many pages there are. Zero means as many as the file has.
constexpr std::size_t kPageCountOffset = 28;

Path beside(const Path& file, std::string_view suffix) { return file.native() + std::string{suffix}; }

Database open_ledger(const Path& file) { return {file, Ledger::migrations(), Database::Durability::durable}; }

void remove_database(const Path& file) {
  std::error_code ignored;
  for (const char* suffix : {"", "-wal", "-shm"}) fs::remove(beside(file, suffix), ignored);
}

/// Whether the action got by without meeting damage or a table that is not there.
template <typename Action>
bool succeeds(Action action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::disk_full) throw;
    return false;
  }
}

std::string first_value(Database& database, const std::string& sql) {
  Statement row = database.query(sql);
  return row.next() ? row.text(0) : "";
}

std::vector<std::string> tables_of(Database& database) {
  std::vector<std::string> tables;
  Statement row =
      database.query("SELECT name FROM main.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'");
  while (row.next()) tables.push_back(row.text(0));
  return tables;
}

/// Attaches a copy of the damaged file as `old`. If even its list of tables is gone, it is given that of `fresh`: the
/// same migrations put each table's root on the same page.
void attach_copy(Database& fresh, const Path& fresh_file, const Path& damaged, const Path& copy) {
  const auto attach = [&](const std::string& content) {
    remove_database(copy);
    write_file(copy, content);
    if (const auto log = read_file(beside(damaged, "-wal"), kLargestLedger)) write_file(beside(copy, "-wal"), *log);
    succeeds([&] { fresh.run("DETACH old"); });
    return succeeds([&] {
      fresh.run("ATTACH ? AS old", {copy.native()});
      fresh.query("SELECT pattern FROM old.pins");
    });
  };
  std::string content = read_file(damaged, kLargestLedger).value_or("");
  fresh.run("PRAGMA wal_checkpoint(TRUNCATE)");
  fresh.run("PRAGMA writable_schema = ON");  // Lets SQLite read a file that was cut short.
  if (attach(content)) return;
  const std::size_t page = parse_unsigned(first_value(fresh, "PRAGMA main.page_size")).value();
  content.replace(0, page, read_file(fresh_file).value(), 0, page);
  content.replace(kPageCountOffset, 4, 4, '\0');
  attach(content);
}

bool copy_if_whole(Database& fresh, const std::string& table) {
  bool whole = false;
  return succeeds([&] {
           whole = first_value(fresh, fmt::format("PRAGMA old.integrity_check('{}')", table)) == "ok";
           if (whole) fresh.run(fmt::format("INSERT OR REPLACE INTO main.{0} SELECT * FROM old.{0}", table));
         }) &&
         whole;
}

/// Each pin is in the table and in its index, so one of them may still have it.
void copy_readable_pins(Database& fresh, TimePoint now) {
  std::vector<std::string> patterns;
  for (const char* order : {"rowid", "rowid DESC", "pattern", "pattern DESC"}) {
    succeeds([&] {
      Statement row = fresh.query(fmt::format("SELECT pattern FROM old.pins ORDER BY {}", order));
      while (row.next()) patterns.push_back(row.text(0));
    });
  }
  for (const std::string& pattern : patterns) {
    if (pattern.empty() || printable(pattern) != pattern) continue;
    fresh.run("INSERT OR IGNORE INTO main.pins (pattern, time) VALUES (?, ?)", {pattern, now});
  }
}

LedgerRepair salvage(const Path& damaged, const Path& fresh_file, TimePoint now) {
  const Path copy = beside(damaged, ".salvage");
  const ScopeExit tidy{[&] { remove_database(copy); }};
  Database fresh = open_ledger(fresh_file);
  fresh.run("PRAGMA foreign_keys = OFF");
  attach_copy(fresh, fresh_file, damaged, copy);
  LedgerRepair repair;
  for (const std::string& table : tables_of(fresh)) {
    if (!copy_if_whole(fresh, table)) repair.lost_tables.push_back(table);
  }
  repair.has_all_pins = std::erase(repair.lost_tables, "pins") == 0;
  if (!repair.has_all_pins) copy_readable_pins(fresh, now);
  succeeds([&] { fresh.run("DETACH old"); });
  fresh.run("PRAGMA wal_checkpoint(TRUNCATE)");  // Only the file itself is moved into place.
  return repair;
}

}  // namespace

std::optional<std::string> ledger_damage(const Path& file) {
  if (std::error_code absent; fs::file_size(file, absent) == 0 || absent == std::errc::no_such_file_or_directory) {
    return std::nullopt;
  }
  try {
    Database ledger = open_ledger(file);
    if (first_value(ledger, "PRAGMA integrity_check(1)") == "ok") return std::nullopt;
    return fmt::format("{} is damaged", file.native());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::corrupt) throw;
    return error.what();
  }
}

LedgerRepair repair_ledger(const Path& file, TimePoint now) {
  const Path fresh = beside(file, ".new");
  remove_database(fresh);
  const ScopeExit tidy{[&] { remove_database(fresh); }};
  LedgerRepair repair = salvage(file, fresh, now);

  repair.kept_as = beside(file, fmt::format(".damaged-{}", unix_nanos(now) / 1'000'000));
  try {
    for (const char* suffix : {"", "-wal"}) {
      if (fs::exists(beside(file, suffix))) fs::create_hard_link(beside(file, suffix), beside(repair.kept_as, suffix));
    }
  } catch (const fs::filesystem_error& error) {
    throw Error{ErrorKind::failed, fmt::format("cannot replace {}: {}", file.native(), error.code().message())};
  }
  // The old log must be gone for good before the new file has the name, or it would be applied to that.
  for (const char* suffix : {"-wal", "-shm"}) cache::remove_durably(beside(file, suffix));
  cache::move_file(fresh, file);
  cache::sync_folder(fs::absolute(file).parent_path());
  repair.pins = Ledger{file}.pins();
  return repair;
}

}  // namespace headroom
