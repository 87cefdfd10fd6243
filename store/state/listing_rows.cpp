#include "store/state/listing_rows.h"

#include <fmt/format.h>

#include "base/text.h"
#include "oci/digest.h"

namespace headroom {
namespace {

/// No path or name holds a NUL.
std::string listed(const std::vector<std::string>& texts) { return join(texts, std::string_view{"\0", 1}); }
std::string listed(const std::vector<std::size_t>& positions) { return fmt::format("{}", fmt::join(positions, " ")); }
std::string listed(const std::vector<Path>& paths) {
  return listed(std::vector<std::string>{paths.begin(), paths.end()});
}

std::vector<std::string> texts_in(const std::string& list) {
  const std::vector<std::string_view> parts = split(list, '\0');
  return {parts.begin(), parts.end()};
}

std::vector<std::size_t> positions_in(const std::string& list, std::size_t limit) {
  std::vector<std::size_t> positions;
  for (const std::string_view digits : split(list, ' ')) {
    positions.push_back(parse_unsigned(digits).value_or(limit));
    if (positions.back() >= limit) throw Error{ErrorKind::corrupt, "an item in the index points to nothing"};
  }
  return positions;
}

std::string fingerprint_of(const Listing& listing) {
  Hasher hasher;
  hasher.add(listed(listing.roots));
  for (const Layer& layer : listing.layers) {
    hasher.add(
        fmt::format("{}\n{}\n{}\n{}\n{}\n", layer.key(), listed(layer.except), layer.owner, layer.stamp, layer.held));
  }
  for (const Item& item : listing.items) {
    hasher.add(fmt::format("{}\n{}\n{}\n{}\n{}\n", item.id, listed(item.names), static_cast<int>(item.restore),
                           listed(item.layers), listed(item.parents)));
  }
  return hasher.finish().string();
}

}  // namespace

std::optional<Listing> read_listing(Database& database, const std::string& source) {
  Statement head = database.query(
      "SELECT id, roots, (SELECT count(*) FROM items WHERE source = sources.id) FROM sources WHERE name = ?", {source});
  if (!head.next()) return std::nullopt;
  Listing listing;
  for (const std::string& root : texts_in(head.text(1))) listing.roots.emplace_back(root);

  Statement layer = database.query(
      "SELECT root, path, exceptions, owner, form, content, stamp, held FROM layers WHERE source = ? ORDER BY position",
      {head.integer(0)});
  while (layer.next()) {
    listing.layers.push_back({layer.text(0), layer.text(1), texts_in(layer.text(2)), layer.text(3),
                              static_cast<LayerForm>(layer.integer(4)), layer.text(5), layer.text(6),
                              layer.integer(7) != 0});
  }
  Statement item = database.query(
      "SELECT kind, id, names, description, layers, parents, restore FROM items WHERE source = ? ORDER BY position",
      {head.integer(0)});
  while (item.next()) {
    listing.items.push_back({.kind = parse_item_kind(item.text(0)),
                             .id = item.text(1),
                             .names = texts_in(item.text(2)),
                             .description = item.text(3),
                             .layers = positions_in(item.text(4), listing.layers.size()),
                             .parents = positions_in(item.text(5), head.count(2)),
                             .restore = static_cast<Restore>(item.integer(6))});
  }
  return listing;
}

void write_listing(Database& database, const std::string& source, const Listing& listing) {
  const std::string fingerprint = fingerprint_of(listing);
  if (database.query("SELECT 1 FROM sources WHERE name = ? AND fingerprint = ?", {source, fingerprint}).next()) return;
  database.run("DELETE FROM sources WHERE name = ?", {source});
  Statement head = database.query("INSERT INTO sources VALUES (NULL, ?, ?, ?) RETURNING id",
                                  {source, listed(listing.roots), fingerprint});
  head.next();
  const std::int64_t id = head.integer(0);
  head.next();

  Statement layers = database.query("INSERT INTO layers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (std::size_t i = 0; i < listing.layers.size(); ++i) {
    const Layer& layer = listing.layers[i];
    layers.bind({id, i, layer.root, layer.path, listed(layer.except), layer.owner, static_cast<int>(layer.form),
                 layer.content, layer.stamp, layer.held});
    layers.next();
  }
  Statement items = database.query("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (std::size_t i = 0; i < listing.items.size(); ++i) {
    const Item& item = listing.items[i];
    items.bind({id, i, to_string(item.kind), item.id, listed(item.names), item.description,
                static_cast<int>(item.restore), listed(item.layers), listed(item.parents)});
    items.next();
  }
}

EngineRecords read_engines(Database& database) {
  EngineRecords engines;
  for (Statement row = database.query("SELECT name, roots, mounts FROM engines"); row.next();) {
    EngineRecord& engine = engines[row.text(0)];
    for (std::string& root : texts_in(row.text(1))) engine.roots.insert(std::move(root));
    const std::vector<std::string> pairs = texts_in(row.text(2));
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) engine.mounted[pairs[i]] = pairs[i + 1];
  }
  return engines;
}

void write_engines(Database& database, const EngineRecords& engines) {
  database.run("DELETE FROM engines");
  for (const auto& [name, engine] : engines) {
    std::vector<std::string> pairs;
    for (const auto& [path, container] : engine.mounted) pairs.insert(pairs.end(), {path, container});
    database.run("INSERT INTO engines VALUES (?, ?, ?)",
                 {name, listed(std::vector<std::string>{engine.roots.begin(), engine.roots.end()}), listed(pairs)});
  }
}

}  // namespace headroom
