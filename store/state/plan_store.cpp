#include "store/state/plan_store.h"

#include <array>
#include <set>

#include "base/log.h"

namespace headroom {
namespace {

constexpr std::array<std::string_view, 1> kMigrations{R"(
  CREATE TABLE entries (
    kind INTEGER NOT NULL, key TEXT NOT NULL, used INTEGER NOT NULL, size INTEGER NOT NULL, value BLOB NOT NULL,
    PRIMARY KEY (kind, key));
  CREATE INDEX entries_by_use ON entries (kind, used, size);
)"};

/// What a row and its index entries take beside the key and the value.
constexpr std::size_t kRowOverhead = 128;

int number(PlanStore::Kind kind) { return static_cast<int>(kind); }

}  // namespace

PlanStore::PlanStore(const std::vector<Path>& folders) {
  for (const Path& folder : folders) {
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    const Path file = folder / "plans.db";
    if (::access(folder.c_str(), W_OK) != 0 || (::access(file.c_str(), W_OK) != 0 && errno != ENOENT)) continue;
    try {
      open(file);
      return;
    } catch (const Error& error) {
      log::debug("planning without a cache: {}", error.what());
    }
  }
}

void PlanStore::open(const Path& file) {
  try {
    database_.emplace(file, kMigrations, Database::Durability::whole);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::corrupt) throw;
    log::warning("starting the planner's cache anew: {}", error.what());
    for (const char* suffix : {"", "-wal", "-shm"}) ::unlink((file.native() + suffix).c_str());
    database_.emplace(file, kMigrations, Database::Durability::whole);
  }
}

std::optional<std::string> PlanStore::get(Kind kind, const std::string& key) {
  const std::scoped_lock lock{mutex_};
  if (const auto found = changed_.find({kind, key}); found != changed_.end()) return found->second;
  if (!database_) return std::nullopt;
  try {
    Statement row = database_->query("SELECT value FROM entries WHERE kind = ? AND key = ?", {number(kind), key});
    if (!row.next()) return std::nullopt;
    used_.emplace_back(kind, key);
    return row.text(0);
  } catch (const Error& error) {
    log::debug("planning without a cache: {}", error.what());
    return std::nullopt;
  }
}

void PlanStore::put(Kind kind, const std::string& key, std::string value) {
  const std::scoped_lock lock{mutex_};
  changed_[{kind, key}] = std::move(value);
}

void PlanStore::trim(Kind kind) {
  database_->run(
      "DELETE FROM entries WHERE rowid IN (SELECT id FROM (SELECT rowid AS id, sum(size) OVER (ORDER BY used DESC, "
      "rowid DESC) AS newer FROM entries WHERE kind = ?) WHERE newer > ?)",
      {number(kind), kLimitPerKind});
}

void PlanStore::save() {
  const std::scoped_lock lock{mutex_};
  if (!database_ || (changed_.empty() && used_.empty())) return;
  try {
    const TimePoint now = wall_time();
    Transaction transaction{*database_};
    for (const auto& [kind, key] : used_) {
      database_->run("UPDATE entries SET used = ? WHERE kind = ? AND key = ?", {now, number(kind), key});
    }
    std::set<Kind> grown;
    for (const auto& [key, value] : changed_) {
      const std::size_t size = 2 * key.second.size() + value.size() + kRowOverhead;
      database_->run("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)",
                     {number(key.first), key.second, now, size, Parameter::Blob{value}});
      grown.insert(key.first);
    }
    for (const Kind kind : grown) trim(kind);
    transaction.commit();
    changed_.clear();
    used_.clear();
  } catch (const Error& error) {
    log::debug("the planner's cache was not saved: {}", error.what());
  }
}

}  // namespace headroom
