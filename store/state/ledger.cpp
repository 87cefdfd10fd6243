#include "store/state/ledger.h"

#include <array>

namespace headroom {
namespace {

constexpr std::array<std::string_view, 1> kMigrations{R"(
CREATE TABLE pins (pattern TEXT PRIMARY KEY, time INTEGER NOT NULL);
CREATE TABLE removals (
  number INTEGER PRIMARY KEY, time INTEGER NOT NULL, source TEXT NOT NULL, kind TEXT NOT NULL, id TEXT NOT NULL,
  name TEXT NOT NULL, bytes INTEGER NOT NULL, inodes INTEGER NOT NULL, reason TEXT NOT NULL);
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT NOT NULL, asked INTEGER NOT NULL, ended INTEGER,
  closed INTEGER NOT NULL, lease TEXT NOT NULL);
CREATE INDEX jobs_by_state ON jobs (closed, ended);
CREATE INDEX jobs_by_name ON jobs (job, ended);
CREATE TABLE built_images (number INTEGER PRIMARY KEY, image TEXT NOT NULL UNIQUE);
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
)"};

}  // namespace

std::span<const std::string_view> Ledger::migrations() { return kMigrations; }

Ledger::Ledger(const Path& file) : database_{file, kMigrations, Database::Durability::durable} {}

std::vector<std::string> Ledger::pins() {
  std::vector<std::string> patterns;
  for (Statement row = database_.query("SELECT pattern FROM pins ORDER BY pattern"); row.next();) {
    patterns.push_back(row.text(0));
  }
  return patterns;
}

bool Ledger::pin(const std::string& pattern, TimePoint now) {
  return database_.run("INSERT OR IGNORE INTO pins VALUES (?, ?)", {pattern, now}) > 0;
}

bool Ledger::unpin(const std::string& pattern) {
  return database_.run("DELETE FROM pins WHERE pattern = ?", {pattern}) > 0;
}

void Ledger::record(const std::vector<RemovalRecord>& removals) {
  Transaction transaction{database_};
  for (const RemovalRecord& removal : removals) {
    database_.run("INSERT INTO removals VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                  {removal.time, removal.source, to_string(removal.kind), removal.id, removal.name,
                   removal.planned.bytes, removal.planned.inodes, removal.reason});
  }
  database_.run("DELETE FROM removals WHERE number <= (SELECT max(number) FROM removals) - ?", {kRemovalsKept});
  transaction.commit();
}

std::vector<RemovalRecord> Ledger::removals() {
  std::vector<RemovalRecord> all;
  Statement row =
      database_.query("SELECT time, source, kind, id, name, bytes, inodes, reason FROM removals ORDER BY number DESC");
  while (row.next()) {
    all.push_back({row.time(0),
                   row.text(1),
                   parse_item_kind(row.text(2)),
                   row.text(3),
                   row.text(4),
                   {row.bytes(5), row.count(6)},
                   row.text(7)});
  }
  return all;
}

}  // namespace headroom
