#include "oci/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <cerrno>
#include <vector>

#include "base/error.h"

namespace headroom {
namespace {

constexpr std::size_t kBlock = 256 << 10;

std::string normal(const Path& path) { return path.lexically_normal().relative_path(); }

}  // namespace

ArchiveReader::ArchiveReader(Path file) : file_{std::move(file)}, archive_{archive_read_new(), archive_read_free} {
  archive_read_support_format_tar(archive_.get());
  archive_read_support_filter_gzip(archive_.get());
  archive_read_support_filter_zstd(archive_.get());
  archive_read_support_filter_xz(archive_.get());
  archive_read_support_filter_bzip2(archive_.get());
  if (archive_read_open_filename(archive_.get(), file_.c_str(), kBlock) != ARCHIVE_OK) fail();
  std::error_code no_file;
  if (const std::uintmax_t size = std::filesystem::file_size(file_, no_file); !no_file) size_ = Bytes{size};
}

std::optional<ArchiveReader::Entry> ArchiveReader::next() {
  while (true) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
    if (size_) check_ratio(unpacked_ + Bytes{static_cast<std::uint64_t>(archive_entry_size(entry))});
    if (archive_entry_pathname(entry) == nullptr) continue;
    const Path path = normal(archive_entry_pathname(entry));
    if (const char* target = archive_entry_hardlink(entry)) return Entry{path, normal(target)};
    if (const char* target = archive_entry_symlink(entry)) return Entry{path, normal(path.parent_path() / target)};
    if (archive_entry_filetype(entry) == AE_IFREG) return Entry{path};
  }
}

void ArchiveReader::read(const std::function<void(std::string_view)>& take) {
  std::vector<char> buffer(kBlock);
  while (const la_ssize_t count = archive_read_data(archive_.get(), buffer.data(), buffer.size())) {
    if (count < 0) fail();
    check_ratio(unpacked_ += Bytes{static_cast<std::uint64_t>(count)});
    take({buffer.data(), static_cast<std::size_t>(count)});
  }
}

Bytes ArchiveReader::position() const { return {static_cast<std::uint64_t>(archive_filter_bytes(archive_.get(), -1))}; }

void ArchiveReader::check_ratio(Bytes unpacked) const {
  const Bytes limit = unpacking_limit(size_.value_or(position()));
  if (unpacked <= limit) return;
  throw Error{ErrorKind::usage,
              fmt::format("{} unpacks to more than the limit of {} for its size", file_.native(), to_string(limit)),
              Hint{"if it is whole and you trust it, decompress it first"}};
}

void ArchiveReader::fail() const {
  const char* cause = archive_error_string(archive_.get());
  throw Error{
      ErrorKind::usage,
      fmt::format("cannot read the archive {}: {}", file_.native(), cause != nullptr ? cause : "it is cut short"),
      Hint{"name a whole tar file, as docker save or skopeo copy writes it"}};
}

ArchiveWriter::ArchiveWriter(const Fd& file, std::string name)
    : name_{std::move(name)}, archive_{archive_write_new(), archive_write_free} {
  check(archive_write_set_format_pax_restricted(archive_.get()) == ARCHIVE_OK &&
        archive_write_set_bytes_per_block(archive_.get(), 0) == ARCHIVE_OK &&
        archive_write_open_fd(archive_.get(), file.get()) == ARCHIVE_OK);
}

void ArchiveWriter::begin_file(const std::string& path, Bytes size) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry{archive_entry_new(), archive_entry_free};
  archive_entry_set_pathname(entry.get(), path.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size.count));
  check(archive_write_header(archive_.get(), entry.get()) == ARCHIVE_OK);
}

void ArchiveWriter::write(std::string_view data) {
  if (!data.empty()) check(archive_write_data(archive_.get(), data.data(), data.size()) == std::ssize(data));
}

void ArchiveWriter::finish() { check(archive_write_close(archive_.get()) == ARCHIVE_OK); }

void ArchiveWriter::check(bool succeeded) const {
  if (succeeded) return;
  errno = archive_errno(archive_.get());
  throw errno_error("write", name_);
}

}  // namespace headroom
