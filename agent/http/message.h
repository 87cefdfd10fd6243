#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/bytes.h"

/// What the agent's HTTP server hands to its handlers, and takes from them.
namespace headroom::http {

/// A request up to its body.
struct Request {
  using Values = std::map<std::string, std::string, std::less<>>;

  std::string method;
  std::string path;  ///< Decoded.
  Values query;      ///< Decoded; the first of each name.
  Values headers;    ///< By name in lower case.
  bool tls = false;

  /// Empty if absent.
  std::string header(std::string_view name) const;
  std::optional<std::string> parameter(std::string_view name) const;
  /// The body's length. Nothing if it comes in chunks.
  std::optional<Bytes> length() const;
  bool is_read() const { return method == "GET" || method == "HEAD"; }
};

/// A body that is read while it is sent. Nothing is read for HEAD.
struct Stream {
  std::optional<Bytes> size;
  /// Fills some of the buffer from an offset, and returns how much; 0 is the end. An exception cuts the connection.
  std::function<std::size_t(std::uint64_t offset, std::span<char>)> read;
};

struct Response {
  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  std::optional<Stream> stream;  ///< In place of `body`.

  Response with(std::string name, std::string value) &&;
};

Response plain_text(int status, std::string_view line);

/// Takes a request's body as it comes. If the request is cut off, it is dropped without `finish`.
struct Receiver {
  /// A response refuses the request. The receiver is then dropped at once, and the rest of the body is discarded.
  std::function<std::optional<Response>(std::string_view)> take;
  std::function<Response()> finish;
};

using Answer = std::variant<Response, Receiver>;

/// Runs on a thread for each connection, and may block. The request outlives the answer's functions.
using Handler = std::function<Answer(const Request&)>;

/// The stream, or the part of it that a GET's Range header asks for. Several ranges get the whole.
Response ranged(const Request& request, Stream stream);

/// How many bytes a GET's Range header asks for at most. Nothing if that depends on the body's size.
std::optional<Bytes> range_length(const Request& request);

}  // namespace headroom::http
