#include "store/cache/uploads.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/folder.h"
#include "base/log.h"

namespace headroom::cache {
namespace {

constexpr Bytes kWritebackStep = mib(8);

}  // namespace

class Uploads::Open : public Upload {
 public:
  /// `kept` is the size to go back to, or nothing for a new upload.
  Open(Uploads& uploads, Repository repository, std::string id, File file, std::optional<std::uint64_t> kept,
       Progress progress)
      : uploads_{uploads},
        repository_{std::move(repository)},
        id_{std::move(id)},
        file_{std::move(file)},
        kept_{kept},
        size_{kept.value_or(0)},
        progress_{std::move(progress)} {}

  ~Open() override {
    if (!file_) return;
    try {
      if (kept_) {
        file_->truncate(*kept_);
        if (size_ == *kept_) remember_progress();
      } else {
        remove_entry(file_->path());
      }
    } catch (const Error& error) {
      log::write(log::Level::debug, error.what());  // It will fail its digest or expire.
    }
  }

  const std::string& id() const override { return id_; }
  Bytes size() const override { return {size_}; }

  void append(std::string_view data) override {
    const bool ends_a_step = size_ % kWritebackStep.count + data.size() >= kWritebackStep.count;
    require_room(uploads_.root_.path(), {data.size()});  // The last of the disk is for jobs.
    file_.value().append(data);
    if (progress_.size == size_) {
      progress_.hasher.add(data);
      progress_.size += data.size();
    }
    if (ends_a_step) file_->start_writeback();
    size_ += data.size();
  }

  Fd open_for_reading() const override {
    Fd opened{::open(file_.value().path().c_str(), O_RDONLY | O_CLOEXEC)};
    if (!opened) throw errno_error("open", file_->path().native());
    return opened;
  }

  void pause() override {
    file_.value().truncate(size_);  // A failed append may have left a part.
    remember_progress();
    file_.reset();
  }

  bool commit(const Digest& digest) override {
    File& file = file_.value();
    const bool hashed = progress_.size == file.size() && digest.algorithm() == "sha256";
    kept_.reset();  // After a failed sync the file cannot be trusted, so every failure from here on ends the upload.
    if ((hashed ? progress_.hasher.finish() : file.digest(digest.algorithm())) != digest) {
      cancel();
      return false;
    }
    file.sync();
    const File lock = uploads_.root_.lock_names(LockMode::shared);
    uploads_.blobs_.adopt(file, digest, size() < kLeastToDeduplicate ? Form::whole : Form::pending);
    repository_.add(Link::blob, digest, wall_time());
    file_.reset();
    return true;
  }

  void cancel() override {
    remove_entry(file_.value().path());
    file_.reset();
  }

 private:
  void remember_progress() {
    const std::scoped_lock lock{uploads_.mutex_};
    if (uploads_.paused_.size() >= kMostUploads) uploads_.paused_.erase(uploads_.paused_.begin());
    uploads_.paused_.insert_or_assign(file_->path(), std::move(progress_));
  }

  Uploads& uploads_;
  Repository repository_;
  std::string id_;
  std::optional<File> file_;
  std::optional<std::uint64_t> kept_;
  std::uint64_t size_;
  Progress progress_;
};

Path Uploads::path_of(const Repository& repository, std::string_view id) const {
  return root_.uploads() / Digest::of(fmt::format("{} {}", repository.name(), id)).hex();
}

std::unique_ptr<Upload> Uploads::begin(const Repository& repository) {
  root_.make();
  require_room(root_.path());
  if (names_in(root_.uploads()).size() >= kMostUploads) {
    throw Error{ErrorKind::busy, fmt::format("the cache has {} unfinished uploads", kMostUploads),
                Hint{"wait for them to end or expire, or run headroom cache gc --grace 0"}};
  }
  const std::string id = random_uuid();
  const File lock = root_.lock_names(LockMode::shared);  // So that it cannot expire before it is locked.
  File file = File::create(path_of(repository, id));
  file.lock(LockMode::exclusive);
  return std::make_unique<Open>(*this, repository, id, std::move(file), std::nullopt, Progress{});
}

std::unique_ptr<Upload> Uploads::resume(const Repository& repository, std::string_view id) {
  std::optional<File> file = root_.exists() ? File::open_for_appending(path_of(repository, id)) : std::nullopt;
  // Between opening and locking, another may have committed the file or let it expire.
  if (!file || !file->try_lock(LockMode::exclusive) || !status_of(file->path())) return nullptr;
  const std::uint64_t size = file->size();
  Progress progress;
  const std::scoped_lock lock{mutex_};
  if (auto paused = paused_.extract(file->path()); paused && paused.mapped().size == size) {
    progress = std::move(paused.mapped());
  }
  return std::make_unique<Open>(*this, repository, std::string{id}, std::move(*file), size, std::move(progress));
}

std::uint64_t Uploads::expire(Duration grace) {
  return std::ranges::count_if(names_in(root_.uploads()), [&](const std::string& name) { return expire(name, grace); });
}

bool Uploads::expire(const std::string& name, Duration grace) {
  const Path path = root_.uploads() / name;
  const auto is_old = [&] {
    const std::optional<struct stat> status = status_of(path);
    return status && wall_time() - modified_at(*status) >= grace;
  };
  const std::optional<File> file = is_old() ? File::open(path) : std::nullopt;
  return file && file->try_lock(LockMode::exclusive) && is_old() && remove_entry(path);
}

std::vector<UploadFile> Uploads::all() const {
  std::vector<UploadFile> found;
  for (std::string& name : names_in(root_.uploads())) {
    if (const std::optional<struct stat> status = status_of(root_.uploads() / name))
      found.push_back({std::move(name), allocated(*status), modified_at(*status)});
  }
  return found;
}

}  // namespace headroom::cache
