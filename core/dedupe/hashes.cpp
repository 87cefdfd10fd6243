#include "core/dedupe/hashes.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "base/parallel.h"
#include "base/text.h"
#include "core/inventory/measure.h"

namespace headroom {
namespace {

constexpr std::size_t kHashDigits = 16;
constexpr char kSettledMark = '=';

std::string hash_from(const Digest& digest) { return std::string{digest.hex().substr(0, kHashDigits)}; }

std::optional<Digest> name_of_blob(const Layer& layer, const FileRecord& file) {
  if (layer.form == LayerForm::snapshot || !file.path.empty()) return std::nullopt;
  std::optional<Digest> digest = Digest::parse(layer.content);
  return digest && digest->algorithm() == "sha256" ? digest : std::nullopt;
}

void hash_files(Pool& pool, const Layer& layer, const std::vector<FileRecord*>& files) {
  std::mutex mutex;
  parallel_for(files.size(), std::clamp(std::thread::hardware_concurrency(), 2U, 4U), [&](std::size_t i) {
    FileRecord& file = *files[i];
    try {
      const std::optional<Fd> opened = pool.stopped() ? std::nullopt : open_recorded(layer, file);
      const auto digest =
          opened ? digest_of(*opened, layer.key() + "/" + file.path, "sha256", pool.stop) : std::nullopt;
      if (!digest) return;
      file.hash = hash_from(*digest);
      const std::lock_guard lock{mutex};
      pool.hashed += file.size;
    } catch (const Error& error) {
      const std::lock_guard lock{mutex};
      pool.note_failure(error);
    }
  });
}

}  // namespace

std::uint64_t hash_candidates(Pool& pool) {
  // Small however many files there are: a million different sizes add up to half a terabyte.
  std::unordered_map<std::uint64_t, std::uint32_t> files_of_size;
  for (std::size_t layer = 0; layer < pool.layers.size() && !pool.stopped(); ++layer) {
    for (const FileRecord& file : pool.files(layer)) ++files_of_size[file.size.count];
  }

  std::uint64_t candidates = 0;
  for (std::size_t layer = 0; layer < pool.layers.size() && !pool.stopped(); ++layer) {
    std::vector<FileRecord> files = pool.files(layer);
    std::vector<FileRecord*> unread;
    bool changed = false;
    for (FileRecord& file : files) {
      if (file.size < kSmallestRecordedFile || files_of_size[file.size.count] < 2) continue;
      ++candidates;
      if (!file.hash.empty()) continue;
      changed = true;
      if (const std::optional<Digest> name = name_of_blob(*pool.layers[layer], file)) {
        file.hash = hash_from(*name);
      } else {
        unread.push_back(&file);
      }
    }
    if (!unread.empty()) hash_files(pool, *pool.layers[layer], unread);
    if (changed) pool.save(layer, files);
  }
  return candidates;
}

std::optional<Digest> digest_of(const Fd& file, std::string_view name, std::string_view algorithm,
                                const std::stop_token& stop) {
  Hasher hasher{algorithm};
  std::array<char, kib(256).count> buffer;
  for (std::uint64_t offset = 0; !stop.stop_requested(); offset += buffer.size()) {
    const std::size_t got = read_at(file, name, offset, buffer);
    hasher.add({buffer.data(), got});
    if (got < buffer.size()) return hasher.finish();
  }
  return std::nullopt;
}

void hash_again(Pool& pool, const Fd& opened, FileRecord& file) {
  const std::optional<Digest> digest = digest_of(opened, file.path, "sha256", pool.stop);
  if (!digest) return;
  file.hash = hash_from(*digest);
  pool.hashed += file.size;
}

std::optional<std::uint64_t> content_of(const FileRecord& file) {
  return parse_unsigned(std::string_view{file.hash}.substr(0, kHashDigits), 16);
}

bool is_settled(const FileRecord& file) { return file.hash.ends_with(kSettledMark); }

void settle(FileRecord& file) {
  if (!is_settled(file)) file.hash += kSettledMark;
}

}  // namespace headroom
