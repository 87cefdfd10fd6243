#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/http.h"
#include "tests/support/images.h"

namespace headroom::test {

/// A blob that is computed as it is read, so that it can be larger than memory.
struct VirtualBlob {
  Bytes size;
  std::function<std::string(std::uint64_t offset, std::size_t length)> read;
};

/// A run of a tar stream: `content`, so many times over.
struct Stretch {
  std::string content;
  std::uint64_t times = 1;
};

/// One gzip member of any length. Each stretch is compressed once; only the checksum is not true.
VirtualBlob long_gzip(const std::vector<Stretch>& stretches);

/// A read-only registry on a loopback port, for faults, delays and sizes that a real one cannot be given.
class FakeRegistry {
 public:
  struct Request {
    std::string method;
    std::string target;
    std::map<std::string, std::string> headers;  ///< By name in lower case.
    std::string body;

    std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
  };
  /// Runs before the registry, on any thread, and may answer in its place.
  using Hook = std::function<std::optional<HttpResponse>(Request&)>;

  explicit FakeRegistry(Hook hook = {});
  FakeRegistry(const FakeRegistry&) = delete;
  FakeRegistry& operator=(const FakeRegistry&) = delete;
  ~FakeRegistry();

  /// "127.0.0.1:PORT"
  const std::string& host() const { return host_; }

  /// Serves the image as "NAME:TAG", and returns its whole reference.
  std::string add(const std::string& name, const Image& image);
  /// Serves a gzip blob that unpacks to `tar_size`, under a made-up digest.
  TestLayer serve_layer(const VirtualBlob& blob, Bytes tar_size);
  /// A layer of one file of this size that takes no memory. It is incompressible, or else all zeros.
  TestLayer huge_layer(Bytes size, bool compressible);

  /// From now on, waits so long before each 64 KiB that it sends.
  void throttle(Duration pause) { pause_ = pause; }
  /// From now on, sends no more than so much of any blob until told otherwise.
  void stall_after(std::optional<Bytes> size) { stall_after_ = size ? size->count : UINT64_MAX; }

  /// Those since the last call.
  std::vector<Request> take_requests();
  Bytes blob_bytes_sent() const { return {blob_bytes_sent_}; }

 private:
  void serve(const Fd& connection);
  bool answer(const Fd& connection, Request request);

  Hook hook_;
  Fd listener_;
  std::string host_;
  std::atomic<std::uint64_t> blob_bytes_sent_{0};
  std::atomic<Duration> pause_{};
  std::atomic<std::uint64_t> stall_after_{UINT64_MAX};
  std::mutex mutex_;
  std::map<std::string, std::string> tags_;
  std::map<std::string, VirtualBlob> blobs_;
  std::map<std::string, std::string> media_types_;
  std::vector<Request> requests_;
  std::list<Fd> connections_;
  std::list<std::jthread> servers_;
  std::jthread acceptor_;
};

}  // namespace headroom::test
