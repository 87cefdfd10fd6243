#include "agent/http/message.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace headroom::http {
namespace {

/// "first-last", where either may be missing. Without `first`, `last` counts bytes from the end.
struct Range {
  std::optional<std::uint64_t> first;
  std::optional<std::uint64_t> last;
};

std::optional<Range> range_of(const Request& request) {
  constexpr std::string_view kUnit = "bytes=";
  const std::string header = to_lower(request.header("range"));
  const std::size_t dash = header.find('-');
  if (request.method != "GET" || !header.starts_with(kUnit) || dash == std::string::npos) return std::nullopt;
  const std::string_view first = trim(std::string_view{header}.substr(kUnit.size(), dash - kUnit.size()));
  const std::string_view last = trim(std::string_view{header}.substr(dash + 1));
  const Range range{parse_unsigned(first), parse_unsigned(last)};
  const bool sound = (range.first || first.empty()) && (range.last || last.empty()) && (range.first || range.last);
  return sound ? std::optional{range} : std::nullopt;
}

}  // namespace

std::string Request::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<std::string> Request::parameter(std::string_view name) const {
  const auto found = query.find(name);
  return found == query.end() ? std::nullopt : std::optional{found->second};
}

std::optional<Bytes> Request::length() const {
  if (headers.contains("transfer-encoding")) return std::nullopt;
  return Bytes{parse_unsigned(trim(header("content-length"))).value_or(0)};
}

Response Response::with(std::string name, std::string value) && {
  headers.emplace_back(std::move(name), std::move(value));
  return std::move(*this);
}

Response plain_text(int status, std::string_view line) {
  return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, fmt::format("{}\n", line)};
}

Response ranged(const Request& request, Stream stream) {
  const std::optional<Range> range = range_of(request);
  if (!range || !stream.size) return {.headers = {{"Accept-Ranges", "bytes"}}, .stream = std::move(stream)};

  const std::uint64_t size = stream.size->count;
  const std::uint64_t first = range->first ? *range->first : excess(size, *range->last);
  const std::uint64_t end = range->first && range->last && *range->last < size ? *range->last + 1 : size;
  if (first >= end) return {416, {{"Content-Range", fmt::format("bytes */{}", size)}}};
  const auto read_part = [first, end, read = std::move(stream.read)](std::uint64_t offset, std::span<char> buffer) {
    return read(first + offset, buffer.first(std::min<std::uint64_t>(buffer.size(), end - first - offset)));
  };
  return {.status = 206,
          .headers = {{"Content-Range", fmt::format("bytes {}-{}/{}", first, end - 1, size)}},
          .stream = Stream{Bytes{end - first}, read_part}};
}

std::optional<Bytes> range_length(const Request& request) {
  const std::optional<Range> range = range_of(request);
  if (!range || !range->last || *range->last == UINT64_MAX) return std::nullopt;
  return Bytes{range->first ? excess(*range->last + 1, *range->first) : *range->last};
}

}  // namespace headroom::http
