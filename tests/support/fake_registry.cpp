#include "tests/support/fake_registry.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

VirtualBlob in_memory(const std::shared_ptr<const std::string>& content) {
  return {{content->size()},
          [content](std::uint64_t offset, std::size_t length) { return content->substr(offset, length); }};
}

bool transmit(const Fd& connection, std::string_view data) {
  return ::send(connection.get(), data.data(), data.size(), MSG_NOSIGNAL) == std::ssize(data);
}

std::optional<FakeRegistry::Request> receive(const Fd& connection) {
  std::string text;
  const auto more = [&] {
    std::array<char, 4096> buffer{};
    const ssize_t got = ::read(connection.get(), buffer.data(), buffer.size());
    text.append(buffer.data(), std::max<ssize_t>(got, 0));
    // A TLS hello is refused, in words by which clients know to try without.
    if (got > 0 && text.front() < 'A') transmit(connection, "HTTP/1.1 400 -\r\n\r\n");
    return got > 0 && text.front() >= 'A';
  };
  while (text.find("\r\n\r\n") == std::string::npos) {
    if (!more()) return std::nullopt;
  }
  const std::string head = text.substr(0, text.find("\r\n\r\n") + 4);
  const std::vector<std::string_view> words = split(head, ' ');
  FakeRegistry::Request request{std::string{words.at(0)}, std::string{words.at(1)}};
  for (const std::string_view line : split(head, '\n')) {
    const std::size_t colon = line.find(": ");
    if (colon != std::string_view::npos)
      request.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  while (text.size() < head.size() + parse_unsigned(request.header("content-length")).value_or(0)) {
    if (!more()) return std::nullopt;
  }
  request.body = text.substr(head.size());
  return request;
}

bool transmit_head(const Fd& connection, const HttpResponse& response, std::uint64_t length) {
  std::string head = fmt::format("HTTP/1.1 {} -\r\nContent-Length: {}\r\n", response.status, length);
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  return transmit(connection, head + "\r\n");
}

}  // namespace

VirtualBlob long_gzip(const std::vector<Stretch>& stretches) {
  const auto parts = std::make_shared<std::vector<Stretch>>(1, Stretch{gzip("").substr(0, 10)});
  std::uint64_t length = 0;
  for (const Stretch& stretch : stretches) {
    parts->push_back({deflate_blocks(stretch.content), stretch.times});
    length += stretch.content.size() * stretch.times;
  }
  std::string end{"\x03\0\0\0\0\0", 6};  // An empty last block, and the checksum.
  for (int shift = 0; shift < 32; shift += 8) end += static_cast<char>(length >> shift);
  parts->push_back({end});

  VirtualBlob blob;
  for (const Stretch& part : *parts) blob.size += Bytes{part.content.size()} * part.times;
  blob.read = [parts](std::uint64_t offset, std::size_t wanted) {
    std::string data;
    for (const Stretch& part : *parts) {
      const std::uint64_t size = part.content.size() * part.times;
      while (offset < size && data.size() < wanted) {
        const std::string_view piece =
            std::string_view{part.content}.substr(offset % part.content.size(), wanted - data.size());
        data += piece;
        offset += piece.size();
      }
      offset = excess(offset, size);
    }
    return data;
  };
  return blob;
}

FakeRegistry::FakeRegistry(Hook hook)
    : hook_{std::move(hook)}, listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(listener_.get(), generic, length) != 0 || ::listen(listener_.get(), SOMAXCONN) != 0 ||
      ::getsockname(listener_.get(), generic, &length) != 0) {
    throw errno_error("listen on", "loopback");
  }
  host_ = fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
  acceptor_ = std::jthread{[this] {
    while (Fd accepted{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      const int on = 1;
      ::setsockopt(accepted.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      servers_.emplace_back(
          [this, &connection = connections_.emplace_back(std::move(accepted))] { serve(connection); });
    }
  }};
}

FakeRegistry::~FakeRegistry() {
  stall_after({});
  ::shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  for (const Fd& connection : connections_) ::shutdown(connection.get(), SHUT_RDWR);
}

std::string FakeRegistry::add(const std::string& name, const Image& image) {
  const std::scoped_lock lock{mutex_};
  for (const Blob& blob : image.blobs) {
    if (blob.content) blobs_[blob.descriptor.digest.string()] = in_memory(blob.content);
    media_types_[blob.descriptor.digest.string()] = blob.descriptor.media_type;
  }
  tags_[name] = image.descriptor.digest.string();
  return host_ + "/" + name;
}

TestLayer FakeRegistry::serve_layer(const VirtualBlob& blob, Bytes tar_size) {
  const std::scoped_lock lock{mutex_};
  const Digest digest = Digest::of(fmt::format("{} {}", blob.size.count, blobs_.size()));
  blobs_[digest.string()] = blob;
  return {{Descriptor{std::string{media_type::kOciGzip}, digest, blob.size}}, Digest::of(digest.string()), tar_size};
}

TestLayer FakeRegistry::huge_layer(Bytes size, bool compressible) {
  const Bytes run = mib(4);
  const Stretch header{make_tar({{"huge", "x"}}).substr(0, 512)};
  const Stretch content{compressible ? std::string(run.count, '\0') : noise(run, 1), size.count / run.count};
  return serve_layer(long_gzip({header, content}), run * content.times + Bytes{header.content.size()});
}

std::vector<FakeRegistry::Request> FakeRegistry::take_requests() {
  const std::scoped_lock lock{mutex_};
  return std::exchange(requests_, {});
}

void FakeRegistry::serve(const Fd& connection) {
  for (std::optional<Request> request = receive(connection); request && answer(connection, *request);) {
    request = receive(connection);
  }
  ::shutdown(connection.get(), SHUT_RDWR);
}

bool FakeRegistry::answer(const Fd& connection, Request request) {
  std::unique_lock lock{mutex_};
  requests_.push_back(request);
  lock.unlock();
  const bool head_only = request.method == "HEAD";
  if (const std::optional<HttpResponse> own = hook_ ? hook_(request) : std::nullopt) {
    return transmit_head(connection, *own, own->body.size()) && (head_only || transmit(connection, own->body));
  }
  const std::string path = request.target.substr(0, request.target.find('?'));
  const std::size_t last = path.rfind('/');
  const std::string tag = fmt::format("{}:{}", path.substr(4, path.rfind('/', last - 1) - 4), path.substr(last + 1));
  lock.lock();
  const std::string digest = tags_.contains(tag) ? tags_.at(tag) : path.substr(last + 1);
  const VirtualBlob blob = blobs_.contains(digest) ? blobs_.at(digest) : VirtualBlob{};
  const std::string media_type = media_types_.contains(digest) ? media_types_.at(digest) : "application/octet-stream";
  lock.unlock();

  HttpResponse response{blob.read ? 200 : 404, {{"Docker-Content-Digest", digest}, {"Content-Type", media_type}}};
  std::uint64_t next = 0;
  std::uint64_t end = blob.size.count;
  if (const std::string range = request.header("range"); blob.read && !range.empty()) {
    next = std::stoull(range.substr(range.find('=') + 1));
    end = std::min<std::uint64_t>(end, std::stoull(range.substr(range.find('-') + 1)) + 1);
    response = {206, {{"Content-Range", fmt::format("bytes {}-{}/{}", next, end - 1, blob.size.count)}}};
  }
  bool open = transmit_head(connection, response, end - next);
  while (open && !head_only && next < end) {
    std::this_thread::sleep_for(pause_.load());
    while (next >= stall_after_) std::this_thread::sleep_for(std::chrono::milliseconds{20});
    const std::string data = blob.read(next, std::min(end - next, kib(64).count));
    next += data.size();
    if (path.find("/blobs/") != std::string::npos) blob_bytes_sent_ += data.size();
    open = transmit(connection, data);
  }
  return open;
}

}  // namespace headroom::test
