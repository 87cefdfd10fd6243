#include "core/sources/podman/sqlite_copy.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <memory>

#include "base/error.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPatience = 5s;
constexpr Bytes kLongestValue = mib(8);

/// A writer changes the file only while its journal exists, so equal copies from before and after a moment without
/// one show a committed state.
std::string consistent_copy(const Folder& folder, const std::string& file) {
  for (const Stopwatch tried; tried.elapsed() < kPatience; sleep_for(5ms)) {
    std::optional<std::string> copy = folder.read(file);
    const std::optional<struct stat> journal = folder.stat(file + "-journal");
    if ((!journal || journal->st_size == 0) && copy == folder.read(file)) return std::move(copy).value_or("");
  }
  throw Error{ErrorKind::unreachable, fmt::format("{} is in the middle of a change", (folder.path() / file).native()),
              Hint{"if that lasts, run `podman ps` as the store's owner"}};
}

int is_overdue(void* stopwatch) { return static_cast<Stopwatch*>(stopwatch)->elapsed() > kPatience ? 1 : 0; }

}  // namespace

void query_copy(const Folder& folder, const std::string& file, const char* query,
                const std::function<void(const std::vector<std::string_view>&)>& take) {
  std::string bytes = consistent_copy(folder, file);
  Stopwatch spent;
  sqlite3* opened = nullptr;
  const int opening = sqlite3_open(":memory:", &opened);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> database{opened, sqlite3_close_v2};
  const auto check = [&](int code) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return code;
    throw Error{ErrorKind::corrupt,
                fmt::format("cannot read {}: {}", (folder.path() / file).native(), sqlite3_errmsg(opened)),
                Hint{"check the store with podman"}};
  };
  check(opening);
  const auto size = static_cast<sqlite3_int64>(bytes.size());
  check(sqlite3_deserialize(opened, "main", reinterpret_cast<unsigned char*>(bytes.data()), size, size,
                            SQLITE_DESERIALIZE_READONLY));
  check(sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr));
  check(sqlite3_drop_modules(opened, nullptr));
  sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, kLongestValue.count);
  sqlite3_progress_handler(opened, 100, is_overdue, &spent);
  check(sqlite3_exec(opened, "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON", nullptr, nullptr, nullptr));

  sqlite3_stmt* prepared = nullptr;
  check(sqlite3_prepare_v2(opened, query, -1, &prepared, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement{prepared, sqlite3_finalize};
  for (Bytes total; check(sqlite3_step(prepared)) == SQLITE_ROW;) {
    std::vector<std::string_view> row;
    for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
      const auto* text = static_cast<const char*>(sqlite3_column_blob(prepared, column));
      total += {row.emplace_back(text, sqlite3_column_bytes(prepared, column)).size()};
    }
    if (total.count > bytes.size()) throw Error{ErrorKind::corrupt, fmt::format("{} repeats its rows", file)};
    take(row);
  }
}

}  // namespace headroom
