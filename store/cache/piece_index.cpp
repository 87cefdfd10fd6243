#include "store/cache/piece_index.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "store/cache/pack.h"
#include "store/database.h"

namespace headroom::cache {
namespace {

constexpr std::array<std::string_view, 1> kMigrations{R"(
  CREATE TABLE pieces (
    key INTEGER PRIMARY KEY, content INTEGER NOT NULL, size INTEGER NOT NULL,
    pack INTEGER NOT NULL, frame INTEGER NOT NULL);
  CREATE INDEX pieces_by_content ON pieces (content) WHERE content != 0;
  CREATE TABLE recipe_packs (recipe TEXT PRIMARY KEY, packs BLOB NOT NULL);
  -- Has a row once every pack that was there when the index was made is in it.
  CREATE TABLE complete (since INTEGER NOT NULL);
)"};

constexpr std::string_view kColumns = "SELECT key, content, size, pack, frame FROM pieces";
/// Each row that is removed may change two pages, which the log has to hold.
constexpr std::size_t kRowsAtOnce = 64;

/// Resets a statement that is kept, so that it holds no read lock between uses.
struct Borrowed {
  Statement& row;
  ~Borrowed() { row.bind({}); }
};

IndexedPiece piece_in(const Statement& row) {
  return {row.integer(0), row.integer(1), row.count(2), {row.integer(3), static_cast<std::uint32_t>(row.count(4))}};
}

std::uint64_t number_from(Database& database, std::string_view sql) {
  Statement row = database.query(sql);
  return row.next() ? row.count(0) : 0;
}

/// As it is when it was opened on a full disk.
bool is_exclusive(Database& database) {
  Statement row = database.query("PRAGMA locking_mode");
  return row.next() && row.text(0) == "exclusive";
}

void insert(Database& database, std::span<const IndexedPiece> pieces) {
  Statement statement = database.query("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?, ?)");
  for (const IndexedPiece& piece : pieces) {
    statement.bind({piece.key, piece.content, piece.size, piece.place.pack, piece.place.frame}).next();
  }
}

std::vector<IndexedPiece> sound_pieces_in(const CacheFolder& root, PackId id) {
  std::vector<IndexedPiece> pieces;
  const std::optional<Pack> pack = unless_damaged([&] { return Pack::open(pack_path(root, id)); });
  for (std::uint32_t number = 0; pack && number < pack->frames(); ++number) {
    const std::optional<Frame> frame = unless_damaged([&] { return std::optional{pack->read(number)}; });
    if (!frame) continue;
    for (const Piece& piece : frame->pieces()) {
      pieces.push_back({piece.id.key(), piece.content, total_size(piece.streams), {id, number}});
    }
  }
  return pieces;
}

void fill_from_packs(Database& database, const CacheFolder& root) {
  const std::vector<PackId> packs = packs_on_disk(root);
  if (!packs.empty()) log::info("rebuilding the cache's index from {}", counted(packs.size(), "pack"));
  for (const PackId pack : packs) {
    Transaction transaction{database};
    insert(database, sound_pieces_in(root, pack));
    transaction.commit();
  }
  database.run("INSERT INTO complete VALUES (?)", {wall_time()});
}

ino_t inode_of(const Path& path) {
  const std::optional<struct stat> status = status_of(path);
  return status ? status->st_ino : 0;
}

}  // namespace

Path pack_path(const CacheFolder& root, PackId pack) { return root.packs() / fmt::format("{:016x}", pack); }

std::vector<PackId> packs_on_disk(const CacheFolder& root) {
  std::vector<PackId> packs;
  for (const std::string& name : names_in(root.packs())) {
    const auto id = static_cast<PackId>(parse_unsigned(name, 16).value_or(0));
    if (id > 0 && pack_path(root, id).filename() == name) packs.push_back(id);
  }
  return packs;
}

struct PieceIndex::Connection {
  explicit Connection(const CacheFolder& root)
      : database{root.index(), kMigrations, Database::Durability::durable}, inode{inode_of(root.index())} {
    database.run("PRAGMA wal_autocheckpoint = 128");
    if (number_from(database, "SELECT count(*) FROM complete") == 0) fill_from_packs(database, root);
  }

  Database database;
  ino_t inode;
  bool locks_others_out = is_exclusive(database);
  // Asked for each piece, so prepared once.
  Statement any_row = database.query("SELECT 1 FROM complete");
  Statement by_key = database.query(fmt::format("{} WHERE key = ?", kColumns));
  Statement by_content =
      database.query(fmt::format("{} WHERE content = ? AND content != 0 ORDER BY pack DESC LIMIT 4", kColumns));
};

PieceIndex::PieceIndex(const CacheFolder& root) : root_{root} {}

PieceIndex::~PieceIndex() = default;

void PieceIndex::connect(bool afresh) {
  connection_.reset();
  const File lock = root_.lock_index();
  const Path file = root_.index();
  if (!afresh && status_of(file)) {
    try {
      connection_ = std::make_unique<Connection>(root_);
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::corrupt) throw;
      log::warning("{}; setting it aside", error.what());
      move_file(file, file.native() + ".damaged");
    }
  }
  remove_durably(file);  // Without its log, it would pass for a whole index that lacks the latest pieces.
  for (const char* suffix : {"-wal", "-shm"}) remove_entry(file.native() + suffix);
  connection_ = std::make_unique<Connection>(root_);
}

template <typename Use>
auto PieceIndex::connected(Use use) {
  const std::scoped_lock lock{mutex_};
  if (!connection_ || connection_->inode != inode_of(root_.index())) connect(false);
  const ScopeExit release{[&] {
    if (connection_->locks_others_out) connection_.reset();
  }};
  return decoding(root_.index(), [&] { return use(connection_->database); });
}

std::vector<std::optional<FrameAddress>> PieceIndex::find(std::span<const std::int64_t> keys) {
  return connected([&](Database& /*database*/) {
    // While a statement is under way, the others share its read lock rather than each take their own.
    const Borrowed reading{connection_->any_row};
    reading.row.next();
    const Borrowed query{connection_->by_key};
    std::vector<std::optional<FrameAddress>> places;
    places.reserve(keys.size());
    for (const std::int64_t key : keys) {
      places.push_back(query.row.bind({key}).next() ? std::optional{piece_in(query.row).place} : std::nullopt);
    }
    return places;
  });
}

std::vector<IndexedPiece> PieceIndex::spellings_of(std::int64_t content) {
  return connected([&](Database& /*database*/) {
    const Borrowed query{connection_->by_content};
    std::vector<IndexedPiece> pieces;
    for (query.row.bind({content}); query.row.next();) pieces.push_back(piece_in(query.row));
    return pieces;
  });
}

void PieceIndex::for_each(const std::function<void(const IndexedPiece&)>& visit) {
  // A part at a time, as readers must not wait for a pass over all rows.
  const std::string sql = fmt::format("{} WHERE key >= ? ORDER BY key LIMIT 4096", kColumns);
  for (std::optional<std::int64_t> next = INT64_MIN; next;) {
    connected([&](Database& database) {
      for (Statement row = database.query(sql, {*std::exchange(next, std::nullopt)}); row.next();) {
        const IndexedPiece piece = piece_in(row);
        visit(piece);
        next = piece.key < INT64_MAX ? std::optional{piece.key + 1} : std::nullopt;
      }
    });
  }
}

void PieceIndex::add(std::span<const IndexedPiece> pieces) {
  connected([&](Database& database) {
    Transaction transaction{database};
    insert(database, pieces);
    transaction.commit();
  });
}

void PieceIndex::forget(std::span<const std::int64_t> keys) {
  for (std::size_t first = 0; first < keys.size(); first += kRowsAtOnce) {
    connected([&](Database& database) {
      Transaction transaction{database};
      Statement statement = database.query("DELETE FROM pieces WHERE key = ?");
      for (const std::int64_t key : keys.subspan(first, std::min(kRowsAtOnce, keys.size() - first))) {
        statement.bind({key}).next();
      }
      transaction.commit();
    });
  }
}

std::unordered_map<std::string, std::vector<PackId>> PieceIndex::packs_by_recipe() {
  return connected([&](Database& database) {
    std::unordered_map<std::string, std::vector<PackId>> all;
    for (Statement row = database.query("SELECT recipe, packs FROM recipe_packs"); row.next();) {
      std::vector<PackId>& packs = all[row.text(0)];
      const std::string bytes = row.text(1);
      for (Fields fields{bytes}; !fields.empty();) packs.push_back(static_cast<PackId>(fields.fixed(8)));
    }
    return all;
  });
}

void PieceIndex::remember_packs(const Digest& recipe, const std::vector<PackId>& packs) {
  std::string bytes;
  for (const PackId pack : packs) put_fixed(bytes, pack, 8);
  connected([&](Database& database) {
    database.run("INSERT OR REPLACE INTO recipe_packs VALUES (?, ?)", {recipe.string(), Parameter::Blob{bytes}});
  });
}

void PieceIndex::forget_packs_except(const std::vector<Digest>& recipes) {
  connected([&](Database& database) {
    std::vector<std::string> gone;
    for (Statement row = database.query("SELECT recipe FROM recipe_packs"); row.next();) {
      if (!std::ranges::binary_search(recipes, row.text(0), {}, &Digest::string)) gone.push_back(row.text(0));
    }
    for (const std::string& recipe : gone) database.run("DELETE FROM recipe_packs WHERE recipe = ?", {recipe});
  });
}

void PieceIndex::shrink() {
  connected([](Database& database) {
    if (number_from(database, "PRAGMA freelist_count") * 2 > number_from(database, "PRAGMA page_count")) {
      database.run("VACUUM");
    }
    database.run("PRAGMA wal_checkpoint(TRUNCATE)");
  });
}

void PieceIndex::check() {
  connected([](Database& database) {
    Statement row = database.query("PRAGMA integrity_check(1)");
    if (row.next() && row.text(0) != "ok") throw malformed(row.text(0));
  });
}

void PieceIndex::rebuild() {
  unless_damaged([&] { return find({}); });  // Refuses an index of a newer format.
  const std::scoped_lock lock{mutex_};
  connect(true);
  remove_entry(root_.index().native() + ".damaged");
}

}  // namespace headroom::cache
