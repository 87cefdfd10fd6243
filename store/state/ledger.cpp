#include "store/state/ledger.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>

#include "base/error.h"
#include "base/json.h"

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

Error with_remedy(const Error& cause) {
  if (cause.kind() != ErrorKind::corrupt) return cause;
  return Error{
      cause.kind(), cause.what(),
      Hint{"it holds the pins, so nothing is pruned; restore it from a backup, or run headroom doctor --repair"}};
}

}  // namespace

std::span<const std::string_view> Ledger::migrations() { return kMigrations; }

Ledger::Ledger(const Path& file) try : database_{file, kMigrations, Database::Durability::whole} {
} catch (const Error& error) {
  throw with_remedy(error);
}

bool Ledger::exists_in(const Path& state_folder) {
  struct stat status {};
  return ::stat((state_folder / kFileName).c_str(), &status) == 0 ? status.st_size > 0 : errno != ENOENT;
}

Database& Ledger::durable() {
  database_.run("PRAGMA synchronous = FULL");
  return database_;
}

std::vector<std::string> Ledger::pins() try {
  std::vector<std::string> patterns;
  for (Statement row = database_.query("SELECT pattern FROM pins ORDER BY pattern"); row.next();) {
    patterns.push_back(row.text(0));
  }
  return patterns;
} catch (const Error& error) {
  throw with_remedy(error);
}

bool Ledger::pin(const std::string& pattern, TimePoint now) {
  return durable().run("INSERT OR IGNORE INTO pins VALUES (?, ?)", {pattern, now}) > 0;
}

bool Ledger::unpin(const std::string& pattern) {
  return durable().run("DELETE FROM pins WHERE pattern = ?", {pattern}) > 0;
}

void Ledger::record(const std::vector<RemovalRecord>& removals) {
  Transaction transaction{durable()};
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

std::vector<Lease> Ledger::select_leases(std::string_view condition, std::initializer_list<Parameter> parameters) {
  std::vector<Lease> leases;
  for (Statement row = database_.query(fmt::format("SELECT id, lease FROM jobs WHERE {}", condition), parameters);
       row.next();) {
    leases.push_back(lease_from(Json::parse(row.text(1), "a lease in the ledger")));
    leases.back().id = row.integer(0);
  }
  return leases;
}

std::vector<Lease> Ledger::open_leases() { return select_leases("closed = 0 AND ended IS NULL ORDER BY id"); }

std::vector<Lease> Ledger::relevant_leases() {
  return select_leases(
      "closed = 0 OR (closed = 1 AND ended >= (SELECT min(?1, ifnull(min(asked), ?1)) FROM jobs WHERE closed = 0)) "
      "ORDER BY id",
      {wall_time() - std::chrono::minutes{1}});
}

std::vector<Lease> Ledger::update_leases(const std::function<void(std::vector<Lease>&)>& change) {
  Transaction transaction{database_};
  const std::vector<Lease> before = open_leases();
  std::vector<Lease> leases = before;
  change(leases);
  for (std::size_t i = 0; i < leases.size(); ++i) {
    Lease& lease = leases[i];
    if (i < before.size() && lease == before[i]) continue;
    if (lease.ended && !lease.admitted) {
      database_.run("DELETE FROM jobs WHERE id = ?", {lease.id});
      continue;
    }
    Statement row = database_.query("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, 0, ?) RETURNING id",
                                    {lease.id != 0 ? Parameter{lease.id} : nullptr, lease.job, lease.asked,
                                     lease.ended ? Parameter{*lease.ended} : nullptr, to_json(lease).dump()});
    while (row.next()) lease.id = row.integer(0);
  }
  transaction.commit();
  return leases;
}

void Ledger::close_lease(const Lease& lease) {
  Transaction transaction{database_};
  database_.run("UPDATE jobs SET closed = 1, lease = ? WHERE id = ? AND closed = 0", {to_json(lease).dump(), lease.id});
  database_.run("DELETE FROM jobs WHERE closed = 1 AND id <= (SELECT max(id) FROM jobs) - ?", {kJobsKept});
  transaction.commit();
}

std::set<std::int64_t> Ledger::unmeasured_leases() {
  std::set<std::int64_t> ids;
  for (Statement row = database_.query("SELECT id FROM jobs WHERE closed = 0"); row.next();) ids.insert(row.integer(0));
  return ids;
}

std::optional<Lease> Ledger::find_lease(std::int64_t id) {
  std::vector<Lease> found = select_leases("id = ?", {id});
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

std::vector<Lease> Ledger::past_jobs(const std::string& job, TimePoint since, int limit) {
  if (job.empty()) return select_leases("closed = 1 AND ended >= ? ORDER BY ended DESC LIMIT ?", {since, limit});
  return select_leases("job = ? AND +closed = 1 AND ended >= ? ORDER BY ended DESC LIMIT ?", {job, since, limit});
}

std::set<std::string> Ledger::built_images() {
  std::set<std::string> ids;
  for (Statement row = database_.query("SELECT image FROM built_images"); row.next();) ids.insert(row.text(0));
  return ids;
}

void Ledger::add_built_image(const std::string& id) {
  if (database_.run("INSERT OR IGNORE INTO built_images VALUES (NULL, ?)", {id}) == 0) return;
  database_.run("DELETE FROM built_images WHERE number <= (SELECT max(number) FROM built_images) - ?",
                {kBuiltImagesKept});
}

std::vector<Pause> Ledger::pauses() {
  return pauses_from(Json::parse(note("pauses").value_or("[]"), "the ledger's pauses"));
}

void Ledger::keep_pauses(const std::vector<Pause>& pauses) {
  Transaction transaction{database_};
  std::vector<Pause> kept = this->pauses();
  for (const Pause& pause : pauses) keep_pause(pause, kept);
  set_note("pauses", to_json(kept).dump());
  transaction.commit();
}

std::optional<std::string> Ledger::note(const std::string& key) {
  Statement row = database_.query("SELECT value FROM notes WHERE key = ?", {key});
  if (!row.next()) return std::nullopt;
  return row.text(0);
}

void Ledger::set_note(const std::string& key, const std::string& value) {
  if (note(key) != value) database_.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", {key, value});
}

}  // namespace headroom
