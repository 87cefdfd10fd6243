#include "tests/support/wheels.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

std::string metadata_of(const std::string& file_name, const std::vector<std::string>& requirements) {
  const std::vector<std::string_view> parts = split(file_name, '-');
  std::string text = fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n", parts.at(0), parts.at(1));
  for (const std::string& requirement : requirements) text += "Requires-Dist: " + requirement + "\n";
  return text + "\nRequires-Dist: only-in-the-description\n";
}

std::string make_zip(const std::vector<File>& files, std::size_t most) {
  std::string zip(most, '\0');
  std::size_t length = 0;
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer{archive_write_new(), archive_write_free};
  archive_write_set_format_zip(writer.get());
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  archive_write_open_memory(writer.get(), zip.data(), zip.size(), &length);
  for (const File& file : files) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry{archive_entry_new(), archive_entry_free};
    archive_entry_set_pathname(entry.get(), file.path.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(file.content));
    archive_write_header(writer.get(), entry.get());
    archive_write_data(writer.get(), file.content.data(), file.content.size());
  }
  archive_write_close(writer.get());
  zip.resize(length);
  return zip;
}

}  // namespace

std::string make_wheel(const std::string& file_name, Bytes size, const std::vector<std::string>& requirements) {
  const std::vector<std::string_view> parts = split(file_name, '-');
  const std::string info = fmt::format("{}-{}.dist-info/", parts.at(0), parts.at(1));
  return make_zip({{fmt::format("{}/__init__.py", parts[0]), "pass\n"},
                   {info + "METADATA", metadata_of(file_name, requirements)},
                   {fmt::format("{}/data", parts[0]), noise(size, std::hash<std::string>{}(file_name))},
                   {info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
                   {info + "RECORD", ""}},
                  (size.scaled(1.01) + kib(64)).count);
}

FakeIndex::FakeIndex(Options options)
    : options_{std::move(options)}, server_{[this](FakeRegistry::Request& request) -> std::optional<HttpResponse> {
        if (std::optional<HttpResponse> instead = options_.hook ? options_.hook(request) : std::nullopt) return instead;
        HttpResponse response = answer(request);
        if (request.method != "HEAD") bytes_sent_ += response.body.size();
        return response;
      }} {}

void FakeIndex::add(const std::string& file_name, Bytes size, const std::vector<std::string>& requirements,
                    const std::string& attributes) {
  const std::scoped_lock lock{mutex_};
  files_[file_name] = {make_wheel(file_name, size, requirements), metadata_of(file_name, requirements), attributes};
}

HttpResponse FakeIndex::page(const std::string& package) const {
  std::string html = "<html><body><a href='../'>up</a>";
  std::vector<Json> entries;
  for (const auto& [name, file] : files_) {
    std::string own = name.substr(0, name.find('-'));
    std::ranges::replace(own, '_', '-');
    if (!package.empty() && own != package) continue;
    const std::string link = (package.empty() ? "" : "../../files/") + url_encode(name);
    html += fmt::format("<a href=\"{}#sha256=0\" {} {}>{}</a><br>\n", link, file.attributes,
                        options_.metadata_files ? "data-core-metadata=\"true\"" : "", name);
    entries.push_back(
        Json::object({{"url", link}, {"size", file.content.size()}, {"core-metadata", options_.metadata_files}}));
  }
  if (entries.empty()) return {404};
  return {200, {}, options_.json ? Json::object({{"files", Json::array(entries)}}).dump() : html};
}

HttpResponse FakeIndex::answer(const FakeRegistry::Request& request) {
  const std::scoped_lock lock{mutex_};
  const std::vector<std::string_view> parts = split(request.target, '/');
  std::string name{parts.size() == 2 ? parts[1] : ""};
  if (parts.at(0) == "simple" || name.empty()) return page(name);
  if (const std::size_t plus = name.find("%2B"); plus != std::string::npos) name.replace(plus, 3, "+");
  const bool wants_metadata = options_.metadata_files && name.ends_with(".metadata");
  const auto file = files_.find(wants_metadata ? name.substr(0, name.rfind('.')) : name);
  if (file == files_.end()) return {404};
  if (wants_metadata) return {200, {}, file->second.metadata};
  const std::string range = request.header("range");
  if (range.empty() || !options_.ranges) return {200, {}, file->second.content};
  const std::size_t first = std::stoul(range.substr(6));
  const std::string part =
      file->second.content.substr(first, std::stoul(range.substr(range.find('-') + 1)) - first + 1);
  const std::string span = fmt::format("bytes {}-{}/{}", first, first + part.size() - 1, file->second.content.size());
  return {206, {{"Content-Range", span}}, part};
}

}  // namespace headroom::test
