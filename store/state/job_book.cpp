#include "store/state/job_book.h"

#include <fmt/core.h>

#include "store/state/ledger.h"

namespace headroom {

// A lease ends with the boot in which its process runs, so a power cut may lose the last commits.
JobBook::JobBook(const Path& ledger_file) : database_{ledger_file, Ledger::migrations(), Database::Durability::whole} {}

std::vector<Lease> JobBook::select(std::string_view condition, std::initializer_list<Parameter> parameters) {
  std::vector<Lease> leases;
  for (Statement row = database_.query(fmt::format("SELECT id, lease FROM jobs WHERE {}", condition), parameters);
       row.next();) {
    leases.push_back(lease_from(Json::parse(row.text(1), "a lease in the ledger")));
    leases.back().id = row.integer(0);
  }
  return leases;
}

std::vector<Lease> JobBook::open() { return select("closed = 0 AND ended IS NULL ORDER BY id"); }

std::vector<Lease> JobBook::relevant() {
  return select(
      "closed = 0 OR (closed = 1 AND ended >= (SELECT min(?1, ifnull(min(asked), ?1)) FROM jobs WHERE closed = 0)) "
      "ORDER BY id",
      {wall_time() - std::chrono::minutes{1}});
}

std::vector<Lease> JobBook::update(const std::function<void(std::vector<Lease>&)>& change) {
  Transaction transaction{database_};
  const std::vector<Lease> before = open();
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

void JobBook::close(const Lease& lease) {
  Transaction transaction{database_};
  database_.run("UPDATE jobs SET closed = 1, lease = ? WHERE id = ? AND closed = 0", {to_json(lease).dump(), lease.id});
  database_.run("DELETE FROM jobs WHERE closed = 1 AND id <= (SELECT max(id) FROM jobs) - ?", {kJobsKept});
  transaction.commit();
}

std::set<std::int64_t> JobBook::unmeasured() {
  std::set<std::int64_t> ids;
  for (Statement row = database_.query("SELECT id FROM jobs WHERE closed = 0"); row.next();) ids.insert(row.integer(0));
  return ids;
}

std::optional<Lease> JobBook::find(std::int64_t id) {
  std::vector<Lease> found = select("id = ?", {id});
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

std::vector<Lease> JobBook::history(const std::string& job, TimePoint since, int limit) {
  if (job.empty()) return select("closed = 1 AND ended >= ? ORDER BY ended DESC LIMIT ?", {since, limit});
  return select("job = ? AND +closed = 1 AND ended >= ? ORDER BY ended DESC LIMIT ?", {job, since, limit});
}

std::set<std::string> JobBook::built_images() {
  std::set<std::string> ids;
  for (Statement row = database_.query("SELECT image FROM built_images"); row.next();) ids.insert(row.text(0));
  return ids;
}

void JobBook::add_built_image(const std::string& id) {
  if (database_.run("INSERT OR IGNORE INTO built_images VALUES (NULL, ?)", {id}) == 0) return;
  database_.run("DELETE FROM built_images WHERE number <= (SELECT max(number) FROM built_images) - ?",
                {kBuiltImagesKept});
}

std::vector<Pause> JobBook::pauses() {
  return pauses_from(Json::parse(note("pauses").value_or("[]"), "the ledger's pauses"));
}

void JobBook::keep_pauses(const std::vector<Pause>& pauses) {
  Transaction transaction{database_};
  std::vector<Pause> kept = this->pauses();
  for (const Pause& pause : pauses) keep_pause(pause, kept);
  set_note("pauses", to_json(kept).dump());
  transaction.commit();
}

std::optional<std::string> JobBook::note(const std::string& key) {
  Statement row = database_.query("SELECT value FROM notes WHERE key = ?", {key});
  if (!row.next()) return std::nullopt;
  return row.text(0);
}

void JobBook::set_note(const std::string& key, const std::string& value) {
  if (note(key) != value) database_.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", {key, value});
}

}  // namespace headroom
