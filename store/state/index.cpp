#include "store/state/index.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "store/state/listing_rows.h"
#include "store/state/packing.h"

namespace headroom {
namespace {

constexpr std::array<std::string_view, 3> kMigrations{R"(
CREATE TABLE measurements (
  key TEXT PRIMARY KEY, stamp TEXT NOT NULL, bytes INTEGER NOT NULL, inodes INTEGER NOT NULL, shared BLOB NOT NULL);
CREATE TABLE files (key TEXT PRIMARY KEY REFERENCES measurements ON DELETE CASCADE, packed BLOB NOT NULL);
CREATE TABLE uses (
  source TEXT NOT NULL, item TEXT NOT NULL, last INTEGER NOT NULL, count INTEGER NOT NULL, recent REAL NOT NULL,
  name TEXT NOT NULL, gone INTEGER NOT NULL, PRIMARY KEY (source, item)) WITHOUT ROWID;
CREATE TABLE timings (key TEXT PRIMARY KEY REFERENCES measurements ON DELETE CASCADE, took INTEGER) WITHOUT ROWID;
CREATE TABLE history (number INTEGER PRIMARY KEY, time INTEGER NOT NULL, item TEXT NOT NULL);
CREATE TABLE history_items (item TEXT PRIMARY KEY, number INTEGER NOT NULL, description TEXT NOT NULL);
CREATE TABLE timeline (
  number INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, mount TEXT NOT NULL, used INTEGER NOT NULL,
  owners TEXT NOT NULL);
CREATE TABLE sources (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, roots TEXT NOT NULL, fingerprint TEXT NOT NULL);
CREATE TABLE layers (
  source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE, position INTEGER NOT NULL, root TEXT NOT NULL,
  path TEXT NOT NULL, exceptions TEXT NOT NULL, owner TEXT NOT NULL, form INTEGER NOT NULL, content TEXT NOT NULL,
  stamp TEXT NOT NULL, held INTEGER NOT NULL, PRIMARY KEY (source, position)) WITHOUT ROWID;
CREATE TABLE items (
  source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE, position INTEGER NOT NULL, kind TEXT NOT NULL,
  id TEXT NOT NULL, names TEXT NOT NULL, description TEXT NOT NULL, restore INTEGER NOT NULL,
  layers TEXT NOT NULL, parents TEXT NOT NULL, PRIMARY KEY (source, position)) WITHOUT ROWID;
)",
                                                      R"(
CREATE TABLE engines (name TEXT PRIMARY KEY, roots TEXT NOT NULL, mounts TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO engines SELECT name, roots, '' FROM sources WHERE id IN (SELECT source FROM layers WHERE owner = 'metadata');
)",
                                                      R"(
CREATE TABLE origins (
  source TEXT NOT NULL, id TEXT NOT NULL, projects TEXT NOT NULL, guessed_project TEXT NOT NULL, dockerfile TEXT NOT NULL,
  stage TEXT NOT NULL, instruction TEXT NOT NULL, PRIMARY KEY (source, id)) WITHOUT ROWID;
CREATE TABLE builds_read (source TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
)"};

std::unique_ptr<Database> open(const Path& file) {
  return std::make_unique<Database>(file, kMigrations, Database::Durability::whole);
}

/// A full disk may not let an earlier release's file be migrated. Null if it is no such file.
std::unique_ptr<Database> open_unmigrated(const Path& file) {
  for (std::size_t count = kMigrations.size() - 1; count > 0; --count) {
    try {
      return std::make_unique<Database>(file, std::span{kMigrations}.first(count), Database::Durability::whole);
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }
  return nullptr;
}

void set_aside(const Path& file) {
  std::error_code ignored;
  std::filesystem::rename(file, file.native() + ".damaged", ignored);
  for (const char* suffix : {"-wal", "-shm"}) std::filesystem::remove(file.native() + suffix, ignored);
}

}  // namespace

Index::Index(Path file) : file_{std::move(file)} {
  try {
    database_ = open(file_);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::usage) throw;
    recover(error);
  }
}

void Index::recover(const Error& cause) {
  std::unique_ptr<Database> failed = std::move(database_);
  try {
    if (cause.kind() == ErrorKind::corrupt && !trouble_) {
      log::warning("{}; it is set aside, and rebuilt by scanning", cause.what());
      failed.reset();
      set_aside(file_);
      database_ = open(file_);
      return;
    }
    if (!failed) failed = open_unmigrated(file_);
    database_ = open({});
    if (failed && !trouble_) database_->copy_from(*failed);
    database_->migrate(kMigrations);
  } catch (const Error&) {
    database_ = open({});
  }
  trouble_ = cause.what();
}

void Index::return_to_disk() {
  if (!trouble_ || batches_ > 0) return;
  try {
    std::unique_ptr<Database> disk = open(file_);
    disk->copy_from(*database_);
    database_ = std::move(disk);
    trouble_.reset();
  } catch (const Error& error) {
    log::debug("the index stays in memory: {}", error.what());
  }
}

void Index::reading(const std::function<void(Database&)>& action) {
  try {
    action(*database_);
  } catch (const Error& error) {
    recover(error);  // The caller gets what was read so far, and measures the rest.
  }
}

void Index::writing(const std::function<void(Database&)>& action) {
  const Batch batch{*this};
  const auto attempt = [&] {
    if (!database_->in_transaction()) database_->run("BEGIN IMMEDIATE");
    action(*database_);
  };
  try {
    attempt();
  } catch (const Error& error) {
    recover(error);
    reading([&](Database&) { attempt(); });
  }
}

void Index::commit() {
  reading([](Database& database) {
    if (database.in_transaction()) database.run("COMMIT");
  });
}

Index::Batch::~Batch() {
  if (--index_.batches_ == 0) index_.commit();
}

std::unordered_map<std::string, Measurement> Index::measurements() {
  std::unordered_map<std::string, Measurement> all;
  reading([&](Database& database) {
    for (Statement row = database.query("SELECT key, stamp, bytes, inodes, shared FROM measurements"); row.next();) {
      all[row.text(0)] = {row.text(1), {row.bytes(2), row.count(3)}, unpack_ranges(row.text(4))};
    }
  });
  return all;
}

std::vector<FileRecord> Index::files(const std::string& layer_key) {
  std::vector<FileRecord> all;
  reading([&](Database& database) {
    Statement row = database.query("SELECT packed FROM files WHERE key = ?", {layer_key});
    if (row.next()) all = unpack_files(row.text(0));
  });
  return all;
}

void Index::save_layer(const std::string& layer_key, const std::string& stamp, Space size,
                       const std::vector<FileRecord>& files) {
  writing([&](Database& database) {
    database.run("INSERT OR REPLACE INTO measurements VALUES (?, ?, ?, ?, ?)",
                 {layer_key, stamp, size.bytes, size.inodes, Parameter::Blob{pack(all_shared(files))}});
    if (!files.empty()) database.run("INSERT INTO files VALUES (?, ?)", {layer_key, Parameter::Blob{pack(files)}});
  });
}

void Index::save_files(const std::string& layer_key, const std::vector<FileRecord>& files) {
  writing([&](Database& database) {
    const int recorded = database.run("UPDATE measurements SET shared = ? WHERE key = ?",
                                      {Parameter::Blob{pack(all_shared(files))}, layer_key});
    if (recorded == 0) return;
    database.run("INSERT OR REPLACE INTO files VALUES (?, ?)", {layer_key, Parameter::Blob{pack(files)}});
  });
}

void Index::forget_layer(const std::string& layer_key) {
  writing([&](Database& database) { database.run("DELETE FROM measurements WHERE key = ?", {layer_key}); });
}

std::optional<Listing> Index::listing(const std::string& source) {
  std::optional<Listing> found;
  reading([&](Database& database) { found = read_listing(database, source); });
  return found;
}

void Index::save_listing(const std::string& source, const Listing& listing) {
  writing([&](Database& database) { write_listing(database, source, listing); });
}

void Index::keep_sources(const std::vector<std::string>& present) {
  constexpr std::size_t kAbsentKept = 32;
  std::vector<std::string> absent;
  reading([&](Database& database) {
    for (Statement row = database.query("SELECT name FROM sources ORDER BY id DESC"); row.next();) {
      if (std::ranges::count(present, row.text(0)) == 0) absent.push_back(row.text(0));
    }
  });
  for (std::size_t i = kAbsentKept; i < absent.size(); ++i) {
    writing([&](Database& database) {
      database.run("DELETE FROM uses WHERE source = ?", {absent[i]});
      database.run("DELETE FROM origins WHERE source = ?", {absent[i]});
      database.run("DELETE FROM builds_read WHERE source = ?", {absent[i]});
      database.run("DELETE FROM sources WHERE name = ?", {absent[i]});
    });
  }
}

EngineRecords Index::engines() {
  EngineRecords all;
  reading([&](Database& database) { all = read_engines(database); });
  return all;
}

void Index::save_engines(const EngineRecords& engines) {
  writing([&](Database& database) { write_engines(database, engines); });
}

UseRecords Index::uses(const std::string& source) {
  UseRecords all;
  reading([&](Database& database) {
    Statement row = database.query("SELECT item, last, count, recent, name, gone FROM uses WHERE source = ?", {source});
    while (row.next()) all[row.text(0)] = {row.time(1), row.count(2), row.number(3), row.text(4), row.integer(5) != 0};
  });
  return all;
}

void Index::save_use(const std::string& source, const std::string& item_id, const UseRecord& use) {
  writing([&](Database& database) {
    database.run("INSERT OR REPLACE INTO uses VALUES (?, ?, ?, ?, ?, ?, ?)",
                 {source, item_id, use.last, use.count, use.recent, use.name, use.gone});
  });
}

void Index::forget_use(const std::string& source, const std::string& item_id) {
  writing([&](Database& database) {
    database.run("DELETE FROM uses WHERE source = ? AND item = ?", {source, item_id});
  });
}

std::unordered_map<std::string, std::optional<Duration>> Index::timings() {
  std::unordered_map<std::string, std::optional<Duration>> all;
  reading([&](Database& database) {
    for (Statement row = database.query("SELECT key, took FROM timings"); row.next();) {
      all[row.text(0)] = row.is_null(1) ? std::nullopt : std::optional{Duration{row.integer(1)}};
    }
  });
  return all;
}

void Index::save_timing(const std::string& layer_key, std::optional<Duration> took) {
  writing([&](Database& database) {
    database.run("INSERT OR REPLACE INTO timings SELECT key, ? FROM measurements WHERE key = ?",
                 {took ? Parameter{took->count()} : Parameter{nullptr}, layer_key});
  });
}

Origins Index::origins(const std::string& source) {
  Origins all;
  reading([&](Database& database) { all = read_origins(database, source); });
  return all;
}

void Index::save_origins(const std::string& source, const Origins& before, const Origins& now) {
  if (now != before) writing([&](Database& database) { write_origins(database, source, before, now); });
}

UseHistory Index::history_in(const Path& file) { return read_history(*open(file)); }

UseHistory Index::history() {
  UseHistory all;
  reading([&](Database& database) { all = read_history(database); });
  return all;
}

void Index::add_history(const UseHistory& more) {
  writing([&](Database& database) { append_history(database, more); });
}

std::vector<DiskSample> Index::timeline() {
  std::vector<DiskSample> all;
  reading([&](Database& database) { all = read_timeline(database); });
  return all;
}

void Index::add_sample(const DiskSample& sample) {
  writing([&](Database& database) { append_timeline(database, sample); });
}

}  // namespace headroom
