#include "store/cache/transfer/image_sink.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/text.h"
#include "oci/archive.h"
#include "store/disk.h"

namespace headroom {
namespace {

constexpr std::string_view kLayoutVersion = R"({"imageLayoutVersion":"1.0.0"})";

/// `index` with `entry` in place of whatever had its tag.
std::string index_with(const Json& index, const Descriptor& entry) {
  std::vector<Json> entries = index["manifests"].elements();
  std::erase_if(entries, [&](const Json& other) {
    return other["annotations"][kTagAnnotation].string() == entry.annotation(kTagAnnotation);
  });
  entries.push_back(entry.to_json());
  return index.with("manifests", Json::array(entries)).dump();
}

Json empty_index() { return Json::object({{"schemaVersion", 2}, {"mediaType", media_type::kOciIndex}}); }

void make_folders(const Path& folder) {
  std::error_code problem;
  std::filesystem::create_directories(folder, problem);
  errno = problem.value();
  if (problem) throw errno_error("create", folder.native());
}

/// A file of the user's that gets its name only once it is whole. A pipe, a device or a symlink is written through.
class Output {
 public:
  Output(Path place, const Path& staged) : place_{std::move(place)} {
    std::error_code ignored;
    const std::filesystem::file_status found = std::filesystem::symlink_status(place_, ignored);
    if (!std::filesystem::exists(found) || std::filesystem::is_regular_file(found)) staged_ = staged;
    fd_ = Fd{
        ::open(staged_.value_or(place_).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (staged_ ? O_EXCL : O_TRUNC), 0666)};
    if (!fd_) throw errno_error("write", place_.native());
  }
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() {
    if (staged_) ::unlink(staged_->c_str());
  }

  const Fd& fd() const { return fd_; }
  void commit() {
    if (!staged_) return;
    if (::fsync(fd_.get()) != 0 || ::rename(staged_->c_str(), place_.c_str()) != 0)
      throw errno_error("write", place_.native());
  }

 private:
  Path place_;
  std::optional<Path> staged_;
  Fd fd_;
};

class LayoutSink : public ImageSink {
 public:
  explicit LayoutSink(Path folder) : folder_{std::move(folder)} {
    read_index();  // A broken one is refused before anything is written.
    make_folders(folder_);
  }

  void add_blob(const Digest& digest, Bytes size, const std::function<void(const Write&)>& produce) override {
    const Path place = folder_ / digest.blob_path();
    if (std::error_code ignored; std::filesystem::is_regular_file(std::filesystem::symlink_status(place, ignored))) {
      const std::optional<cache::File> old = cache::File::open(place);
      if (old && old->size() == size.count && old->digest(digest.algorithm()) == digest) return;
    }
    make_folders(place.parent_path());
    ::unlink(place.c_str());  // Whatever else has the name is replaced, not written through.
    // By this name, a prune of the layout knows that an export is under way.
    Output output{place, folder_ / ("oci-put-blob-" + cache::random_uuid())};
    produce([&](std::string_view bytes) { write_all(output.fd(), place.native(), bytes); });
    output.commit();
  }

  void finish(const Descriptor& entry, const std::string& /*docker_list*/) override {
    write_file(folder_ / "oci-layout", kLayoutVersion);
    write_file(folder_ / "index.json", index_with(read_index(), entry));
  }

 private:
  Json read_index() const {
    const Path path = folder_ / "index.json";
    const std::optional<std::string> saved = read_file(path);
    if (!saved) return empty_index();
    const std::string text = normalize_text(*saved);
    Manifest::parse(text, path.native());
    return Json::parse(text, path.native());
  }

  Path folder_;
};

class ArchiveSink : public ImageSink {
 public:
  explicit ArchiveSink(const Path& file)
      : output_{file, fmt::format("{}.{}.part", file.native(), ::getpid())}, archive_{output_.fd(), file} {}

  void add_blob(const Digest& digest, Bytes size, const std::function<void(const Write&)>& produce) override {
    archive_.begin_file(digest.blob_path(), size);
    produce([&](std::string_view bytes) { archive_.write(bytes); });
  }

  void finish(const Descriptor& entry, const std::string& docker_list) override {
    add_file("oci-layout", kLayoutVersion);
    add_file("index.json", index_with(empty_index(), entry));
    if (!docker_list.empty()) add_file("manifest.json", docker_list);
    archive_.finish();
    output_.commit();
  }

 private:
  void add_file(const std::string& path, std::string_view content) {
    archive_.begin_file(path, {content.size()});
    archive_.write(content);
  }

  Output output_;
  ArchiveWriter archive_;
};

}  // namespace

std::unique_ptr<ImageSink> ImageSink::open(const Location& location) {
  if (location.kind == Location::Kind::layout) return std::make_unique<LayoutSink>(location.path);
  return std::make_unique<ArchiveSink>(location.path);
}

}  // namespace headroom
