#include "store/cache/blobs.h"

#include "base/folder.h"
#include "oci/manifest.h"
#include "store/cache/recipe_reader.h"
#include "store/cache/repository.h"

namespace headroom::cache {
namespace {

constexpr std::size_t kSegmentsAhead = 2;
/// About 30 MiB.
constexpr std::size_t kMostOutlined = 250'000;

/// A file that holds the blob as it came. Bytes that are read in order from the start are checked against the digest.
class WholeReader : public BlobReader {
 public:
  WholeReader(File file, Digest digest)
      : file_{std::move(file)}, size_{file_.size()}, digest_{std::move(digest)}, hasher_{digest_.algorithm()} {}

  Bytes size() const override { return {size_}; }

  std::size_t read(std::uint64_t offset, std::span<char> buffer) override {
    buffer = buffer.first(std::min<std::uint64_t>(buffer.size(), excess(size_, offset)));
    if (read_at(file_.fd(), file_.path().native(), offset, buffer) != buffer.size()) {
      throw damaged(file_.path(), "it is cut short");
    }
    if (offset == hashed_ && !sound_) {
      hasher_.add({buffer.data(), buffer.size()});
      hashed_ += buffer.size();
      if (hashed_ == size_) sound_ = hasher_.finish() == digest_;
    }
    if (!sound_.value_or(true)) throw damaged(file_.path(), "its bytes do not match its digest");
    return buffer.size();
  }

 private:
  File file_;
  std::uint64_t size_;
  Digest digest_;
  Hasher hasher_;
  std::uint64_t hashed_ = 0;
  std::optional<bool> sound_;  ///< Known once all is hashed.
};

}  // namespace

template <typename Read>
auto Blobs::watching(const Digest& digest, Read read) const {
  try {
    return read();
  } catch (const Error& error) {
    const std::scoped_lock lock{mutex_};
    if (error.kind() == ErrorKind::corrupt) damaged_.insert(digest);
    throw;
  }
}

class Blobs::WatchedReader : public BlobReader {
 public:
  WatchedReader(const Blobs& blobs, Digest digest, std::unique_ptr<BlobReader> reader)
      : blobs_{blobs}, digest_{std::move(digest)}, reader_{std::move(reader)} {}

  Bytes size() const override { return reader_->size(); }
  std::size_t read(std::uint64_t offset, std::span<char> buffer) override {
    return blobs_.watching(digest_, [&] { return reader_->read(offset, buffer); });
  }

 private:
  const Blobs& blobs_;
  Digest digest_;
  std::unique_ptr<BlobReader> reader_;
};

Path Blobs::folder(Form form) const {
  return form == Form::pending ? root_.pending() : form == Form::whole ? root_.whole() : root_.recipes();
}

std::map<Digest, Form> Blobs::all() const {
  std::map<Digest, Form> found;
  for (const Form form : kForms) {
    for (Digest& digest : digests_in(folder(form))) found.emplace(std::move(digest), form);
  }
  return found;
}

std::map<Digest, BlobFile> Blobs::files() const {
  std::map<Digest, BlobFile> found;
  for (const Form form : kForms) {
    visit_digests(folder(form), [&](const Digest& digest, const struct stat& status) {
      found.try_emplace(
          digest, BlobFile{form, {static_cast<std::uint64_t>(status.st_size)}, allocated(status), modified_at(status)});
    });
  }
  return found;
}

std::optional<Form> Blobs::form(const Digest& digest) const {
  for (const Form form : kForms) {
    if (status_of(path(form, digest))) return form;
  }
  return std::nullopt;
}

std::optional<Bytes> Blobs::size(const Digest& digest) const {
  for (const Form form : kForms) {
    if (const std::optional<File> file = File::open(path(form, digest))) {
      return form == Form::recipe ? Recipe::blob_size_in(*file) : Bytes{file->size()};
    }
  }
  return std::nullopt;
}

Bytes Blobs::size_if_sound(const Digest& digest) const {
  return unless_damaged([&] { return size(digest).value_or(Bytes{}); });
}

std::unique_ptr<BlobReader> Blobs::open(const Digest& digest) const {
  std::unique_ptr<BlobReader> reader = watching(digest, [&] { return open_unwatched(digest); });
  return reader ? std::make_unique<WatchedReader>(*this, digest, std::move(reader)) : nullptr;
}

std::unique_ptr<BlobReader> Blobs::open_unwatched(const Digest& digest) const {
  for (const Form form : {Form::pending, Form::whole}) {
    if (std::optional<File> file = File::open(path(form, digest))) {
      return std::make_unique<WholeReader>(std::move(*file), digest);
    }
  }
  std::optional<File> recipe = File::open(path(Form::recipe, digest));
  if (!recipe) return nullptr;
  recipe->lock(LockMode::shared);  // Collection spares a locked recipe, and so its pieces.
  if (recipe->is_unlinked()) return open_unwatched(digest);
  return read_recipe(Recipe{std::move(*recipe)}, pieces_, kSegmentsAhead);
}

bool Blobs::reads_back(const Digest& digest) const {
  return unless_damaged([&] {
    const std::unique_ptr<BlobReader> reader = open(digest);
    return reader && digest_of(*reader, digest.algorithm(), [](Bytes) { return true; }) == digest;
  });
}

bool Blobs::is_known_damaged(const Digest& digest) const {
  const std::scoped_lock lock{mutex_};
  return damaged_.contains(digest);
}

void Blobs::adopt(const File& file, const Digest& digest, Form first) const {
  const Form kept = form(digest).value_or(first) == Form::whole ? Form::whole : Form::pending;
  move_file(file.path(), path(kept, digest));
  sync_folder(folder(kept));
  const std::scoped_lock lock{mutex_};
  damaged_.erase(digest);
}

std::string Blobs::read_manifest(const Digest& digest) const {
  const std::unique_ptr<BlobReader> reader = open(digest);
  if (!reader) throw damaged(path(Form::whole, digest), "it is missing");
  if (reader->size() > kManifestLimit) throw damaged(path(Form::whole, digest), "it is too large for a manifest");
  std::string text(reader->size().count, '\0');
  reader->read(0, text);
  return text;
}

std::shared_ptr<const Outline> Blobs::outline(const Digest& digest) const {
  if (const std::scoped_lock lock{mutex_}; outlines_.contains(digest)) return outlines_.at(digest);
  const Manifest manifest = Manifest::parse(read_manifest(digest), digest.string());
  auto outline = std::make_shared<Outline>();
  for (const Descriptor& reference : manifest.references()) outline->references.push_back(reference.digest);
  if (manifest.subject) outline->subject = manifest.subject->digest;
  outline->is_build_cache = manifest.cache_config().has_value();

  const std::scoped_lock lock{mutex_};
  if (outlines_.try_emplace(digest, outline).second) outlined_ += 1 + outline->references.size();
  while (outlined_ > kMostOutlined) {
    outlined_ -= 1 + outlines_.begin()->second->references.size();
    outlines_.erase(outlines_.begin());
  }
  return outline;
}

void Blobs::forget_outlines() const {
  const std::scoped_lock lock{mutex_};
  outlines_.clear();
  outlined_ = 0;
}

}  // namespace headroom::cache
