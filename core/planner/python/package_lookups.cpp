#include "core/planner/python/package_lookups.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/folder.h"
#include "base/json.h"
#include "base/text.h"
#include "core/planner/python/requirement.h"
#include "oci/digest.h"

namespace headroom {
namespace {

using Kind = PlanStore::Kind;

/// After this, an index is asked again. If it does not answer, the old page still serves.
constexpr std::chrono::hours kPageLife{1};
constexpr Bytes kLargestPage = mib(32);

/// A URL can hold a password.
std::string key_of(const std::string& url) { return Digest::of(url).string(); }

/// pip sends an index's login with every link to the same server.
void pass_login_on(const std::string& page, std::vector<PackageFile>& files) {
  const std::string origin = origin_of(page);
  const std::string with_login = page.substr(0, page.find('/', page.find("//") + 2));
  for (PackageFile& file : files) {
    if (file.location.starts_with(origin + "/")) file.location.replace(0, origin.size(), with_login);
  }
}

bool is_for_linux(const PackageFile& file) {
  const std::string name = file_name_in(file.location);
  return PackageFileName::parse(name) &&
         (!name.ends_with(".whl") || name.ends_with("-any.whl") || name.find("linux") != std::string::npos);
}

/// A line for each file, after one with the time. Of what a link shares with its page's URL, which can hold a secret,
/// only the length is stored.
std::string encode(const std::vector<PackageFile>& files, const std::string& page) {
  std::string text = std::to_string(unix_nanos(wall_time()));
  for (const PackageFile& file : files) {
    const std::size_t shared = std::ranges::mismatch(page, file.location).in1 - page.begin();
    text += fmt::format("\n,{}\t{}\t{:d}{:d}\t,{}\t{}", file.location.substr(shared),
                        file.size ? std::to_string(file.size->count) : "?", file.yanked, file.has_metadata,
                        printable(file.requires_python), shared);
  }
  return text;
}

std::vector<PackageFile> decode(const std::string& text, const std::string& page) {
  std::vector<PackageFile> files;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() != 5 || fields[2].size() != 2) continue;
    const std::string location = page.substr(0, parse_unsigned(fields[4]).value_or(0)).append(fields[0].substr(1));
    PackageFile& file = files.emplace_back(
        PackageFile{location, std::nullopt, std::string{fields[3]}, fields[2][0] == '1', fields[2][1] == '1'});
    if (const std::optional<std::uint64_t> size = parse_unsigned(fields[1])) file.size = Bytes{*size};
  }
  return files;
}

Json to_json(const WheelContents& wheel) {
  return Json::array(
      {wheel.download, Json::pair(wheel.files), wheel.folders, Json::pair(wheel.bytecode), wheel.requirements});
}

std::optional<WheelContents> wheel_in(const std::string& text) {
  const std::vector<Json> parts = Json::parse(text, "a stored wheel").elements();
  if (parts.size() != 5) return std::nullopt;
  return WheelContents{parts[0].bytes(), parts[1].space(), parts[2].bytes().count, parts[3].space(),
                       parts[4].strings()};
}

std::vector<PackageFile> files_in_folder(const Path& folder) {
  std::vector<PackageFile> files;
  std::error_code unreadable;
  for (const Path& file : std::filesystem::directory_iterator{folder, unreadable}) files.push_back({file});
  return files;
}

WheelContents read_local_wheel(const Path& path) {
  const std::optional<Folder> folder = Folder::open(path.parent_path());
  const std::optional<Fd> file = folder ? folder->open_file(path.filename().native()) : std::nullopt;
  if (!file) throw Error{ErrorKind::failed, "it is no regular file"};
  return read_wheel({static_cast<std::uint64_t>(::lseek(file->get(), 0, SEEK_END))},
                    [&](std::uint64_t offset, std::size_t length) {
                      std::string data(length, '\0');
                      data.resize(read_at(*file, path.native(), offset, data));
                      return data;
                    });
}

}  // namespace

HttpResponse PackageLookups::fetch(HttpRequest& request) {
  if (offline_) throw Error{ErrorKind::unreachable, "--offline keeps the plan from asking the index"};
  return client_.fetch(request);
}

std::vector<PackageFile> PackageLookups::read_page(const std::string& url) {
  const std::optional<std::string> stored = store_.get(Kind::package_page, key_of(url));
  const std::uint64_t stored_at = stored ? parse_unsigned(stored->substr(0, stored->find('\n'))).value_or(0) : 0;
  if (wall_time() - from_unix_nanos(static_cast<std::int64_t>(stored_at)) < kPageLife) return decode(*stored, url);
  try {
    HttpRequest request{.url = url,
                        .headers = {{"Accept", "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}},
                        .body_limit = kLargestPage,
                        .compressed = true};
    const HttpResponse response = fetch(request);
    std::vector<PackageFile> files = read_index_page(response.ok() ? response.body : "", request.url);
    std::erase_if(files, std::not_fn(is_for_linux));
    pass_login_on(url, files);
    if (!files.empty() || !response.ok()) store_.put(Kind::package_page, key_of(url), encode(files, url));
    return files;
  } catch (const Error&) {
    if (!stored) throw;
    return decode(*stored, url);
  }
}

const std::vector<PackageFile>& PackageLookups::files_at(const std::string& location) {
  return pages_.get(location,
                    [&] { return location.starts_with('/') ? files_in_folder(location) : read_page(location); });
}

std::optional<Bytes> PackageLookups::size_of(const PackageFile& file) {
  if (file.size || file.location.starts_with('/')) return file.size;
  return sizes_.get(file.location, [&]() -> std::optional<Bytes> {
    try {
      // Not all servers take HEAD.
      HttpRequest request{.url = file.location, .headers = {{"Range", "bytes=0-1"}}};
      request.on_data = [](const HttpResponse& head, std::string_view data) {
        return head.status == 206 && data.size() <= 2;
      };
      const HttpResponse response = fetch(request);
      const std::string total = response.header(response.status == 206 ? "content-range" : "content-length");
      const std::optional<std::uint64_t> length = parse_unsigned(total.substr(total.rfind('/') + 1));
      if (response.ok() && length) return Bytes{*length};
    } catch (const Error&) {
      return std::nullopt;  // The first download says what is wrong.
    }
    return std::nullopt;
  });
}

WheelContents PackageLookups::download(const PackageFile& wheel) {
  const std::optional<Bytes> size = size_of(wheel);
  std::string url = wheel.location;
  std::string whole;
  const ReadRange read = [&](std::uint64_t offset, std::size_t length) {
    if (!whole.empty()) return whole.substr(std::min(offset, whole.size()), length);
    HttpRequest request{.url = url, .headers = {{"Range", fmt::format("bytes={}-{}", offset, offset + length - 1)}}};
    std::string data;
    std::optional<Error> too_much;
    // A server that knows no ranges sends it all.
    request.on_data = [&](const HttpResponse& head, std::string_view more) {
      const Bytes expected = head.status == 206 ? Bytes{length} : *size;
      try {
        if (data.empty()) client_.reserve(expected);
      } catch (const Error& error) {
        too_much = error;
      }
      data += more;
      return !too_much && data.size() <= expected.count;
    };
    const bool is_part = fetch(request).status == 206;
    if (too_much) throw Error{*too_much};
    if (data.size() != (is_part ? length : size->count))
      throw Error{ErrorKind::corrupt, "the index sent a wrong part of it"};
    url = request.url;
    if (is_part) return data;
    whole = std::move(data);
    return whole.substr(offset, length);
  };
  const std::string& metadata = metadata_of(wheel);
  if (!size || size->count == 0) throw Error{ErrorKind::failed, "the index does not say how large it is"};
  return read_wheel(*size, read, metadata);
}

const std::string& PackageLookups::metadata_of(const PackageFile& wheel) {
  return metadata_.get(wheel.location, [&] {
    HttpRequest request{.url = wheel.location + ".metadata", .body_limit = mib(4), .compressed = true};
    const HttpResponse response = wheel.has_metadata || offline_ ? fetch(request) : HttpResponse{};
    return response.ok() ? response.body : "";
  });
}

const WheelContents& PackageLookups::contents_of(const PackageFile& wheel) {
  return wheels_.get(wheel.location, [&] {
    if (wheel.location.starts_with('/')) return read_local_wheel(wheel.location);
    const std::string key = key_of(wheel.location.substr(0, wheel.location.find('?')));
    if (std::optional<WheelContents> stored = wheel_in(store_.get(Kind::wheel, key).value_or("[]"))) return *stored;
    WheelContents contents = download(wheel);
    store_.put(Kind::wheel, key, to_json(contents).dump());
    return contents;
  });
}

}  // namespace headroom
