#include "store/cache/recipe.h"

#include <algorithm>

namespace headroom::cache {
namespace {

constexpr std::string_view kMagic = "HRRECI1\n";
constexpr std::size_t kEntrySize = 20;
/// The blob's size, the number of segments, the table's checksum, the trailer's own, and the magic.
constexpr std::size_t kTrailerSize = 8 + 4 + 4 + 4 + kMagic.size();
constexpr int kScriptLevel = 3;

// Bounds on what a damaged file can make a reader allocate, all well above what a segment can need.
constexpr std::size_t kLargestSegment = 16 << 20;
constexpr std::size_t kMostSegments = 1 << 20;
constexpr std::size_t kMostSteps = 1 << 16;

struct Trailer {
  std::uint64_t blob_size;
  std::uint64_t segments;
  std::uint64_t table_checksum;
};

Trailer read_trailer(const File& file) {
  const std::string bytes = file.read(excess(file.size(), kTrailerSize), kTrailerSize);
  Fields fields{bytes};
  const Trailer trailer{fields.fixed(8), fields.fixed(4), fields.fixed(4)};
  if (fields.fixed(4) != checksum(bytes.substr(0, 16)) || !bytes.ends_with(kMagic) ||
      trailer.segments > kMostSegments) {
    throw damaged(file.path(), "it does not end like a recipe");
  }
  return trailer;
}

std::string encode_script(const Segment& segment) {
  std::string script;
  for (const PieceUse& use : segment.uses) {
    put_number(script, use.loose_before);
    put_number(script, use.edits.size());
    for (const Edit& edit : use.edits) {
      for (const std::uint32_t count : {edit.keep, edit.drop, edit.insert}) put_number(script, count);
    }
  }
  put_number(script, segment.stretches.size());
  for (const Stretch& stretch : segment.stretches) {
    put_number(script, static_cast<std::uint64_t>(stretch.kind));
    put_number(script, stretch.tokens);
    put_number(script, stretch.bits.count);
    script += stretch.bits.bytes;
  }
  return script;
}

void decode_script(Fields script, Segment& segment) {
  for (PieceUse& use : segment.uses) {
    use.loose_before = script.count();
    for (std::size_t left = script.count(); left > 0; --left) {
      use.edits.push_back({script.count(), script.count(), script.count()});
    }
  }
  segment.stretches.resize(script.number(kMostSteps));
  for (Stretch& stretch : segment.stretches) {
    stretch.kind = static_cast<Stretch::Kind>(script.number(static_cast<std::uint64_t>(Stretch::Kind::recalled)));
    stretch.tokens = script.count();
    stretch.bits.count = script.count();
    stretch.bits.bytes = script.bytes((std::size_t{stretch.bits.count} + 7) / 8);
  }
}

std::vector<PieceUse> decode_ids(Fields& record) {
  std::vector<PieceUse> uses(record.number(kMostSteps));
  for (PieceUse& use : uses) use.id = PieceId::read(record);
  return uses;
}

}  // namespace

void RecipeWriter::add(std::size_t number, const Segment& segment) {
  std::string record;
  put_number(record, segment.uses.size());
  for (const PieceUse& use : segment.uses) record += use.id.text();
  put_fixed(record, segment.checksum, 4);
  put_compressed(record, encode_script(segment), kScriptLevel);
  segment.loose.write(record);

  const std::scoped_lock lock{mutex_};
  file_.append(record);
  entries_.resize(std::max(entries_.size(), number + 1));
  put_fixed(entries_[number], written_, 8);
  put_fixed(entries_[number], record.size(), 4);
  put_fixed(entries_[number], checksum(record), 4);
  put_fixed(entries_[number], segment.size, 4);
  written_ += record.size();
  blob_size_ += segment.size;
}

void RecipeWriter::finish() {
  std::string table;
  for (const std::string& entry : entries_) table += entry;
  std::string trailer;
  put_fixed(trailer, blob_size_, 8);
  put_fixed(trailer, entries_.size(), 4);
  put_fixed(trailer, checksum(table), 4);
  put_fixed(trailer, checksum(trailer), 4);
  file_.append(table.append(trailer).append(kMagic));
}

Bytes Recipe::blob_size_in(const File& file) { return {read_trailer(file).blob_size}; }

Recipe::Recipe(File file) : file_{std::move(file)} {
  const Trailer trailer = read_trailer(file_);
  const std::size_t table_size = trailer.segments * kEntrySize;
  const std::string table = file_.read(excess(file_.size(), kTrailerSize + table_size), table_size);
  if (checksum(table) != trailer.table_checksum) throw damaged(path(), "its table fails its checksum");
  for (Fields fields{table}; !fields.empty();) {
    records_.push_back({fields.fixed(8), fields.fixed(4), fields.fixed(4)});
    const std::uint64_t size = fields.fixed(4);
    if (std::max(size, records_.back().size) > kLargestSegment) throw damaged(path(), "a segment is too large");
    starts_.push_back(starts_.back() + size);
  }
  if (starts_.back() != trailer.blob_size) throw damaged(path(), "its segments do not add up");
}

std::size_t Recipe::segment_at(std::uint64_t offset) const {
  return std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1;
}

std::string Recipe::read_record(std::size_t number) const {
  std::string record = file_.read(records_[number].offset, records_[number].size);
  if (checksum(record) != records_[number].checksum) throw damaged(path(), "a segment fails its checksum");
  return record;
}

Segment Recipe::segment(std::size_t number) const {
  const std::string record = read_record(number);
  return decoding(path(), [&] {
    Fields fields{record};
    Segment segment{.uses = decode_ids(fields), .size = starts_[number + 1] - starts_[number]};
    segment.checksum = static_cast<std::uint32_t>(fields.fixed(4));
    decode_script(Fields{view(fields.compressed(kLargestSegment))}, segment);
    segment.loose = Streams::read(fields, kLargestSegment);
    return segment;
  });
}

std::vector<std::int64_t> Recipe::piece_keys() const {
  std::vector<std::int64_t> keys;
  for (std::size_t number = 0; number < segments(); ++number) {
    const std::string record = read_record(number);
    Fields fields{record};
    for (const PieceUse& use : decoding(path(), [&] { return decode_ids(fields); })) keys.push_back(use.id.key());
  }
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

}  // namespace headroom::cache
