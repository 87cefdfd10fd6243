#include "store/cache/blobs.h"

#include "oci/manifest.h"
#include "store/cache/recipe_reader.h"
#include "store/cache/repository.h"

namespace headroom::cache {
namespace {

constexpr std::size_t kSegmentsAhead = 2;
constexpr std::size_t kMostOutlines = 20'000;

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
  for (const Form form : {Form::pending, Form::whole}) {
    if (std::optional<File> file = File::open(path(form, digest))) {
      return std::make_unique<WholeReader>(std::move(*file), digest);
    }
  }
  std::optional<File> recipe = File::open(path(Form::recipe, digest));
  if (!recipe) return nullptr;
  recipe->lock(Sharing::shared);  // Collection spares a locked recipe, and so its pieces.
  if (recipe->is_unlinked()) return open(digest);
  return read_recipe(Recipe{std::move(*recipe)}, pieces_, kSegmentsAhead);
}

void Blobs::adopt(const File& file, const Digest& digest) const {
  const std::optional<Form> existing = form(digest);
  const Form kept = existing.value_or(file.size() < kLeastToDeduplicate.count ? Form::whole : Form::pending);
  if (existing && existing != Form::whole) {  // Replacing a whole one costs nothing, and heals it.
    remove_entry(file.path());
  } else {
    move_file(file.path(), path(kept, digest));
  }
  sync_folder(folder(kept));  // Whoever put the existing one there may not have come this far.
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

  const std::scoped_lock lock{mutex_};
  if (outlines_.size() >= kMostOutlines) outlines_.erase(outlines_.begin());
  return outlines_[digest] = outline;
}

void Blobs::forget_outlines() const {
  const std::scoped_lock lock{mutex_};
  outlines_.clear();
}

}  // namespace headroom::cache
