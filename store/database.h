#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace headroom {

/// A value bound to a `?`. Text and blobs are copied.
struct Parameter {
  struct Blob {
    std::string_view data;
  };

  template <std::integral Integer>
  Parameter(Integer number) : value{static_cast<std::int64_t>(number)} {}
  Parameter(double number) : value{number} {}
  Parameter(Bytes bytes) : Parameter{bytes.count} {}
  Parameter(TimePoint time) : Parameter{unix_nanos(time)} {}
  Parameter(std::string_view text) : value{text} {}
  Parameter(const std::string& text) : value{std::string_view{text}} {}
  Parameter(const char* text) : value{std::string_view{text}} {}
  Parameter(Blob blob) : value{blob} {}
  Parameter(std::nullptr_t) {}

  std::variant<std::monostate, std::int64_t, double, std::string_view, Blob> value;
};

class Database;

/// A prepared statement and its current row.
class Statement {
 public:
  /// Starts over with these parameters.
  Statement& bind(std::initializer_list<Parameter> parameters);
  /// Moves to the next row, or runs a statement that has none.
  bool next();

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  double number(int column) const;
  /// Text or a blob.
  std::string text(int column) const;
  std::uint64_t count(int column) const { return static_cast<std::uint64_t>(integer(column)); }
  Bytes bytes(int column) const { return {count(column)}; }
  TimePoint time(int column) const { return from_unix_nanos(integer(column)); }

 private:
  friend class Database;
  Statement(const Database& database, sqlite3_stmt* statement);

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

/// One SQLite file in WAL mode. Damage throws a `corrupt` error, a full disk `disk_full`, a newer format `usage`.
class Database {
 public:
  /// Whether a commit must survive a power cut, or only leave the file whole.
  enum class Durability { whole, durable };

  /// Applies the migrations that the file has not had; `user_version` counts them. Once released, a migration never
  /// changes. An empty path opens a database in memory.
  Database(Path file, std::span<const std::string_view> migrations, Durability durability);

  Statement query(std::string_view sql, std::initializer_list<Parameter> parameters = {});
  /// Runs one statement, and returns how many rows it changed.
  int run(std::string_view sql, std::initializer_list<Parameter> parameters = {});
  bool in_transaction() const;

  void migrate(std::span<const std::string_view> migrations);

  /// Replaces this database's content with what `other` last committed.
  void copy_from(Database& other);

 private:
  friend class Statement;
  void connect(std::span<const std::string_view> migrations, Durability durability, bool exclusive);
  void script(const std::string& sql);
  void check(int code) const;

  Path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

/// Rolls back unless committed.
class Transaction {
 public:
  explicit Transaction(Database& database) : database_{database} { database_.run("BEGIN IMMEDIATE"); }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit() { database_.run("COMMIT"); }

 private:
  Database& database_;
};

}  // namespace headroom
