#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "agent/registry/upstream.h"
#include "store/cache/upload.h"

namespace headroom::registry {

/// One blob on its way from an upstream into the cache, on a thread of its own. Any number of clients read it as it
/// comes, each at its own pace, and it goes on when they leave.
class Download {
 public:
  /// How the upstream began its answer.
  struct Head {
    int status = 0;
    std::optional<Bytes> size;
  };

  Download(Upstream& upstream, std::string repository, Digest digest, std::unique_ptr<Upload> upload);

  /// Waits for the upstream. Throws what ended the download, if something has.
  Head head();
  /// Waits for bytes at `offset`. The last byte comes only once the blob has proved to have its digest, so no client
  /// gets the whole of a wrong one.
  std::size_t read(std::uint64_t offset, std::span<char> buffer);
  /// Whether the blob is in the cache, or will not be.
  bool ended();

 private:
  void fetch(Upstream& upstream, const std::string& repository, Upload& upload);
  template <typename Change>
  void publish(Change change);

  const Digest digest_;
  const Fd file_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Head> head_;
  Bytes readable_;
  bool ended_ = false;
  std::optional<Error> failure_;
  std::jthread fetcher_;
};

}  // namespace headroom::registry
