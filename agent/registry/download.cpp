#include "agent/registry/download.h"

#include <fmt/core.h>

#include "base/text.h"

namespace headroom::registry {
namespace {

Download::Head head_of(const HttpResponse& response) {
  const std::optional<std::uint64_t> length = parse_unsigned(response.header("content-length"));
  return {response.status, length ? std::optional{Bytes{*length}} : std::nullopt};
}

}  // namespace

template <typename Change>
void Download::publish(Change change) {
  const std::scoped_lock lock{mutex_};
  change();
  changed_.notify_all();
}

Download::Download(Upstream& upstream, std::string repository, Digest digest, std::unique_ptr<Upload> upload)
    : digest_{std::move(digest)}, file_{upload->open_for_reading()} {
  fetcher_ = std::jthread{[this, &upstream, repository = std::move(repository), upload = std::move(upload)]() mutable {
    std::optional<Error> failure;
    try {
      fetch(upstream, repository, *upload);
    } catch (const std::exception& error) {
      failure = Error::of(error);
    }
    upload.reset();
    publish([&] {
      failure_ = std::move(failure);
      ended_ = true;
    });
  }};
}

void Download::fetch(Upstream& upstream, const std::string& repository, Upload& upload) {
  const auto store = [&](const HttpResponse& head, std::string_view data) {
    upload.append(data);
    publish([&] {
      if (!head_) head_ = head_of(head);
      readable_ = upload.size() - Bytes{1};
    });
    return true;
  };
  const HttpResponse response = upstream.ask(
      repository,
      {.url = "blobs/" + digest_.string(), .timeout = std::nullopt, .body_limit = mib(1), .on_data = store});
  const Bytes size = upload.size();
  if (response.ok() && !upload.commit(digest_)) {
    throw Error{ErrorKind::unreachable, fmt::format("what the upstream sent does not hash to {}", digest_.string())};
  }
  publish([&] {
    head_ = {response.status, size};
    readable_ = size;
  });
}

Download::Head Download::head() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [&] { return head_ || ended_; });
  if (failure_) throw Error{*failure_};
  return *head_;
}

std::size_t Download::read(std::uint64_t offset, std::span<char> buffer) {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [&] { return readable_.count > offset || ended_; });
  if (failure_) throw Error{*failure_};
  const std::size_t count = std::min(buffer.size(), excess(readable_.count, offset));
  lock.unlock();
  return read_at(file_, digest_.string(), offset, buffer.first(count));
}

bool Download::ended() {
  const std::scoped_lock lock{mutex_};
  return ended_;
}

}  // namespace headroom::registry
