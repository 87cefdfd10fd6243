#include <algorithm>

#include "store/cache/recipe_reader.h"
#include "store/cache/segment_maker.h"
#include "tests/fuzz/target.h"
#include "tests/support/layer_generator.h"
#include "tests/support/scratch.h"

namespace headroom::fuzz {
namespace {

using namespace cache;

/// The first byte says what the rest is, as checksums and zstd would keep mutations of a recipe from its inner layers.
enum Layer : char { kRecipe = 'r', kSegmentParts = 's' };

/// Real packs, for the recipes to name.
struct Store {
  test::Scratch scratch;
  CacheFolder root{scratch / "cache"};
  Pieces pieces{root};
};

std::string recipe_of(const Segment& segment) {
  File file = file_of("");
  RecipeWriter writer{file};
  writer.add(0, segment);
  writer.finish();
  return file.read(0, file.size());
}

/// The size of its output, all that comes before its script, the script, and five streams: none yet compressed.
std::string recipe_from_parts(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 3 + kStreams);
  const std::uint64_t size = Fields{parts[0]}.fixed(3);
  std::string segment{parts[1]};
  for (std::size_t i = 2; i < parts.size(); ++i) put_compressed(segment, parts[i], 1);
  std::string entry(8, '\0');
  for (const std::uint64_t field : {segment.size(), std::uint64_t{checksum(segment)}, size}) put_fixed(entry, field, 4);
  std::string trailer;
  put_fixed(trailer, size, 8);
  put_fixed(trailer, 1, 4);
  put_fixed(trailer, checksum(entry), 4);
  put_fixed(trailer, checksum(trailer), 4);
  return segment + entry + trailer + "HRRECI1\n";
}

std::string parts_from(const Segment& segment) {
  const std::string recipe = recipe_of(segment);
  Fields fields{recipe};
  std::vector<std::string> parts(1);
  put_fixed(parts.front(), segment.size, 3);
  parts.emplace_back(fields.bytes(1 + segment.uses.size() * sizeof(PieceId) + 4));
  for (std::size_t i = 0; i < 1 + kStreams; ++i) parts.emplace_back(view(fields.compressed(kSegmentContent)));
  return join_parts(parts);
}

std::string output_of(std::string_view recipe, Store& store) {
  std::string output;
  read_through(*read_recipe(Recipe{file_of(recipe)}, store.pieces, 0), [&](std::string_view bytes) {
    output += bytes;
    return true;
  });
  return output;
}

bool run(std::string_view input, Store& store) {
  if (input.empty()) return false;
  std::string bytes{input.substr(1)};
  const std::optional<Segment> first = unless_refused(ErrorKind::corrupt, [&] {
    if (input.front() != kRecipe) bytes = recipe_from_parts(bytes);
    const Recipe recipe{file_of(bytes)};
    recipe.piece_keys();
    return recipe.segments() > 0 ? recipe.segment(0) : Segment{};
  });
  if (!first) return false;
  const std::string written = recipe_of(*first);
  require(recipe_of(Recipe{file_of(written)}.segment(0)) == written, "a segment reads back as it was written");
  const std::optional<std::string> output = unless_refused(ErrorKind::corrupt, [&] { return output_of(bytes, store); });
  require(!output || first->size == 0 || checksum(output->substr(0, first->size)) == first->checksum,
          "no wrong bytes are given out");
  return output.has_value();
}

/// Stores the pieces of a small blob.
Segment segment_of(std::string_view blob, Store& store) {
  const File file = file_of(blob);
  PackWriter packs{store.root, store.pieces.index()};
  Batch batch;
  Splitter::of(file)->next(batch);
  Segment segment = SegmentMaker{file, store.pieces, packs}.make(batch);
  packs.finish();
  require(output_of(recipe_of(segment), store) == blob, "a recipe makes its blob");
  return segment;
}

}  // namespace

Target recipes() {
  const auto store = std::make_shared<Store>();
  store->root.make();
  test::LayerGenerator dice{3};
  std::vector<std::string> seeds;
  for (int i = 0; i < 4; ++i) {
    const std::string tar = dice.tar(3000).substr(0, 5000);
    // The second gzip spells the same files in other tokens, which gives its recipe edits.
    for (const std::string& blob : {tar, dice.gzip(tar), dice.gzip(tar)}) {
      const Segment segment = segment_of(blob, *store);
      seeds.push_back(char{kRecipe} + recipe_of(segment));
      seeds.push_back(char{kSegmentParts} + parts_from(segment));
    }
  }
  return {seeds, [store](std::string_view input) { return run(input, *store); }};
}

}  // namespace headroom::fuzz
