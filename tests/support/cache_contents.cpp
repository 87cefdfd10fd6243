#include "tests/support/cache_contents.h"

#include <algorithm>

#include "base/error.h"
#include "tests/support/layer_generator.h"
#include "tests/support/scratch.h"

namespace headroom::test {

Digest store_blob(Cache& cache, std::string_view content, const std::string& repository) {
  Digest digest = Digest::of(content);
  const std::unique_ptr<Upload> upload = cache.begin_upload(repository);
  upload->append(content);
  if (!upload->commit(digest)) throw Error{ErrorKind::failed, "the cache refused a blob"};
  return digest;
}

void store_image(Cache& cache, const Image& image, const std::string& tag, const std::string& repository) {
  for (const Blob& blob : image.blobs) {
    const Descriptor& descriptor = blob.descriptor;
    if (!descriptor.is_manifest()) {
      store_blob(cache, *blob.content, repository);
    } else if (cache.put_manifest(repository, {descriptor.digest, descriptor.media_type, *blob.content},
                                  &blob == &image.blobs.back() ? tag : "")) {
      throw Error{ErrorKind::failed, "the cache refused a manifest"};
    }
  }
}

std::optional<std::string> load_blob(Cache& cache, const Digest& digest, const std::string& repository) {
  const std::unique_ptr<BlobReader> reader = cache.open_blob(repository, digest);
  if (!reader) return std::nullopt;
  std::string content;
  read_through(*reader, [&](std::string_view bytes) {
    content += bytes;
    return true;
  });
  return content;
}

bool holds_image(Cache& cache, const Image& image, const std::string& repository) {
  return std::ranges::all_of(image.blobs, [&](const Blob& blob) {
    if (!blob.descriptor.is_manifest()) return load_blob(cache, blob.descriptor.digest, repository) == *blob.content;
    const auto manifest = cache.manifest(repository, blob.descriptor.digest.string(), Reading::brief);
    return manifest && manifest->content == *blob.content;
  });
}

void deduplicate_all(Cache& cache, std::size_t threads) {
  while (cache.deduplicate_next({}, threads)) {
  }
}

std::vector<File> prose_files(int first, int last, int step, Bytes each) {
  std::vector<File> files;
  for (int number = first; number <= last; number += step) {
    files.push_back({"file-" + std::to_string(number), LayerGenerator(number).prose(each.count)});
  }
  return files;
}

Image prose_image(int first, int last, int step) { return make_image({make_layer(prose_files(first, last, step))}); }

void damage(const Path& file, std::optional<std::size_t> offset) {
  std::string content = read_file(file).value();
  content.at(offset.value_or(content.size() / 2)) ^= '\xff';
  put(file, content);
}

}  // namespace headroom::test
