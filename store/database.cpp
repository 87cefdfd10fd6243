#include "store/database.h"

#include <fmt/core.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/log.h"
#include "store/wal_index.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// How long another connection's lock is waited for.
constexpr auto kPatience = 5s;

/// SQLite binds a null pointer as NULL, and an empty view may hold one.
const char* address_of(std::string_view text) { return text.empty() ? "" : text.data(); }

struct Binder {
  sqlite3_stmt* statement;
  int place;

  int operator()(std::monostate /*null*/) const { return sqlite3_bind_null(statement, place); }
  int operator()(std::int64_t number) const { return sqlite3_bind_int64(statement, place, number); }
  int operator()(double number) const { return sqlite3_bind_double(statement, place, number); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, place, address_of(text), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  }
  int operator()(Parameter::Blob blob) const {
    return sqlite3_bind_blob64(statement, place, address_of(blob.data), blob.data.size(), SQLITE_TRANSIENT);
  }
};

ErrorKind kind_of(int code, int system_error) {
  const int primary = code & 0xff;
  if (primary == SQLITE_CORRUPT || primary == SQLITE_NOTADB) return ErrorKind::corrupt;
  if (primary == SQLITE_FULL || code == SQLITE_IOERR_SHMSIZE) return ErrorKind::disk_full;
  if ((primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN) && system_error == ENOSPC) return ErrorKind::disk_full;
  return ErrorKind::failed;
}

/// How many migrations the file has had. Throws if that is more than `known`.
std::size_t version_of(Database& database, const Path& file, std::size_t known) {
  Statement row = database.query("PRAGMA user_version");
  row.next();
  if (row.count(0) <= known) return row.count(0);
  throw Error{ErrorKind::usage,
              fmt::format("{} has format {}, and this headroom reads up to {}", file.native(), row.count(0), known),
              Hint{"it was left untouched; use the newer headroom that wrote it, or another --state folder"}};
}

/// Of two connections that switch a new file at once, SQLite fails one without waiting.
int switch_to_wal(sqlite3* connection) {
  for (const Stopwatch waited;; sleep_for(5ms)) {
    const int code = sqlite3_exec(connection, "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
    if ((code & 0xff) != SQLITE_BUSY || waited.elapsed() > kPatience) return code;
  }
}

}  // namespace

Statement::Statement(const Database& database, sqlite3_stmt* statement)
    : database_{&database}, statement_{statement, sqlite3_finalize} {}

Statement& Statement::bind(std::initializer_list<Parameter> parameters) {
  sqlite3_reset(statement_.get());
  int place = 0;
  for (const Parameter& parameter : parameters) {
    database_->check(std::visit(Binder{statement_.get(), ++place}, parameter.value));
  }
  return *this;
}

bool Statement::next() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_->check(code);
  return code == SQLITE_ROW;
}

bool Statement::is_null(int column) const { return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL; }
std::int64_t Statement::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }
double Statement::number(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string Statement::text(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return data == nullptr ? std::string{} : std::string(data, sqlite3_column_bytes(statement_.get(), column));
}

Database::Database(Path file, std::span<const std::string_view> migrations, Durability durability)
    : file_{std::move(file)}, connection_{nullptr, sqlite3_close_v2} {
  // Sharing a WAL takes a 32 KiB file, which a full disk refuses. A sole owner keeps that in memory, but locks all
  // others out for as long as it lives, so that is the last resort.
  for (const bool exclusive : {false, false, true}) {
    try {
      connect(migrations, durability, exclusive);
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::disk_full || exclusive) throw;
    }
  }
}

void Database::connect(std::span<const std::string_view> migrations, Durability durability, bool exclusive) {
  connection_.reset();
  // The state names other people's files and images. SQLite gives its side files the mode of this one.
  if (!file_.empty() && ::mknod(file_.c_str(), S_IFREG | 0600, 0) != 0 && errno != EEXIST) {
    throw errno_error("create", file_.native());
  }
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(file_.empty() ? ":memory:" : file_.c_str(), &opened,
                                   SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_EXRESCODE, nullptr);
  connection_.reset(opened);
  check(code);
  guard_wal_index(opened);
  sqlite3_busy_timeout(opened, kPatience / 1ms);
  // The WAL's files stay when the database closes, so that opening it needs no free inode.
  int persist = 1;
  sqlite3_file_control(opened, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
  if (exclusive) script("PRAGMA locking_mode = EXCLUSIVE");

  const bool is_current = version_of(*this, file_, migrations.size()) == migrations.size();
  check(switch_to_wal(opened));
  script(
      fmt::format("PRAGMA journal_size_limit = {}; PRAGMA synchronous = {}; PRAGMA foreign_keys = ON;"
                  "PRAGMA temp_store = MEMORY",
                  kib(256).count, durability == Durability::durable ? "FULL" : "NORMAL"));
  if (!is_current) migrate(migrations);
}

void Database::migrate(std::span<const std::string_view> migrations) {
  Transaction transaction{*this};
  const std::size_t done = version_of(*this, file_, migrations.size());  // Another process may have been first.
  for (const std::string_view migration : migrations.subspan(done)) script(std::string{migration});
  script(fmt::format("PRAGMA user_version = {}", migrations.size()));
  transaction.commit();
}

Statement Database::query(std::string_view sql, std::initializer_list<Parameter> parameters) {
  sqlite3_stmt* prepared = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared, nullptr));
  Statement statement{*this, prepared};
  statement.bind(parameters);
  return statement;
}

int Database::run(std::string_view sql, std::initializer_list<Parameter> parameters) {
  query(sql, parameters).next();
  return sqlite3_changes(connection_.get());
}

bool Database::in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

void Database::copy_from(Database& other) {
  if (other.in_transaction()) other.run("ROLLBACK");
  sqlite3_backup* backup = sqlite3_backup_init(connection_.get(), "main", other.connection_.get(), "main");
  if (backup == nullptr) check(sqlite3_extended_errcode(connection_.get()));
  const int step = sqlite3_backup_step(backup, -1);
  check(sqlite3_backup_finish(backup));
  if (step != SQLITE_DONE) check(step);  // Finishing does not report a lock that kept it from starting.
}

void Database::script(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::check(int code) const {
  if (code == SQLITE_OK) return;
  throw Error{kind_of(code, sqlite3_system_errno(connection_.get())),
              fmt::format("cannot use {}: {}", file_.native(), sqlite3_errmsg(connection_.get()))};
}

Transaction::~Transaction() {
  try {
    if (database_.in_transaction()) database_.run("ROLLBACK");
  } catch (const Error& error) {
    log::write(log::Level::debug, error.what());  // Closing the connection rolls back too.
  }
}

}  // namespace headroom
