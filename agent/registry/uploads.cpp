#include <fmt/core.h>

#include "agent/registry/endpoints.h"
#include "agent/registry/responses.h"
#include "base/text.h"
#include "oci/reference.h"

namespace headroom::registry {
namespace {

using SharedUpload = std::shared_ptr<Upload>;

http::Response unknown_upload(const Call& call) {
  return refusal(404, "BLOB_UPLOAD_UNKNOWN",
                 fmt::format("{} has no upload {}, or another request is using it", call.repository, call.object));
}

http::Response blob_created(const Call& call, const Digest& digest) {
  return {201,
          {{"Location", fmt::format("/v2/{}/blobs/{}", call.repository, digest.string())},
           {"Docker-Content-Digest", digest.string()}}};
}

/// Sets the upload aside, and tells the client where and from which byte to go on.
http::Response pause(const Call& call, Upload& upload, http::Response response) {
  response.headers.insert(response.headers.end(),
                          {{"Location", fmt::format("/v2/{}/blobs/uploads/{}", call.repository, upload.id())},
                           {"Range", fmt::format("0-{}", excess(upload.size().count, 1))},
                           {"Docker-Upload-UUID", upload.id()}});
  upload.pause();
  return response;
}

http::Response commit(const Call& call, Upload& upload, const Digest& digest) {
  if (upload.commit(digest)) return blob_created(call, digest);
  return refusal(400, "DIGEST_INVALID",
                 fmt::format("the upload does not hash to {}; nothing was kept", digest.string()));
}

/// A client starts a failed upload afresh, so what it had sent before would only fill the disk further.
void append_or_cancel(Upload& upload, std::string_view data) {
  try {
    upload.append(data);
  } catch (const Error&) {
    upload.cancel();
    throw;
  }
}

/// Adds the body to the upload, then completes it if there is a digest. `expected` is its size by then.
http::Receiver receive(const Call& call, const SharedUpload& upload, const std::optional<Digest>& digest,
                       std::optional<Bytes> expected = {}) {
  const auto take = [upload](std::string_view data) {
    append_or_cancel(*upload, data);
    return std::optional<http::Response>{};
  };
  const auto finish = [=] {
    if (expected && upload->size() != *expected) {
      return refusal(400, "SIZE_INVALID", "the chunk is not as long as its Content-Range says, and was not kept");
    }
    return digest ? commit(call, *upload, *digest) : pause(call, *upload, {202});
  };
  return {take, finish};
}

/// The upload's size after the chunk "FIRST-LAST". Nothing unless that follows on its `size` bytes.
std::optional<Bytes> size_after(std::string_view chunk, Bytes size) {
  const std::size_t dash = chunk.find('-');
  if (dash == std::string_view::npos || parse_unsigned(chunk.substr(0, dash)) != size.count) return std::nullopt;
  const std::optional<std::uint64_t> last = parse_unsigned(chunk.substr(dash + 1));
  return last && *last + 1 >= size.count ? std::optional{Bytes{*last + 1}} : std::nullopt;
}

std::optional<Digest> mounted(const Call& call) {
  std::optional<Digest> digest = Digest::parse(call.request.parameter("mount").value_or(""));
  const std::string from = call.request.parameter("from").value_or(call.repository);
  if (is_build_cache(from) && !(call.scopes && call.scopes->allows(from, false))) return std::nullopt;
  if (is_build_cache(call.repository) && !is_build_cache(from)) return std::nullopt;  // Jobs may have no right to pull.
  if (digest && is_repository_name(from) && call.cache.mount_blob(call.repository, *digest, from)) return digest;
  return std::nullopt;
}

}  // namespace

http::Answer begin_upload(const Call& call) {
  if (const std::optional<Digest> digest = mounted(call)) return blob_created(call, *digest);
  const std::optional<std::string> named = call.request.parameter("digest");
  const std::optional<Digest> digest = Digest::parse(named.value_or(""));
  if (named && !digest) return invalid_digest(*named);
  return receive(call, call.cache.begin_upload(call.repository), digest);
}

http::Answer get_upload(const Call& call) {
  const std::unique_ptr<Upload> upload = call.cache.resume_upload(call.repository, call.object);
  return upload ? pause(call, *upload, {204}) : unknown_upload(call);
}

http::Answer continue_upload(const Call& call) {
  std::optional<Digest> digest;
  if (call.request.method == "PUT") {
    const std::string named = call.request.parameter("digest").value_or("");
    digest = Digest::parse(named);
    if (!digest) return invalid_digest(named);
  }
  const SharedUpload upload = call.cache.resume_upload(call.repository, call.object);
  if (!upload) return unknown_upload(call);
  const std::string chunk{trim(call.request.header("content-range"))};
  if (chunk.empty()) return receive(call, upload, digest);
  if (const std::optional<Bytes> expected = size_after(chunk, upload->size())) {
    return receive(call, upload, digest, expected);
  }
  const std::string message = fmt::format("the next chunk starts at {}, and this is {}", upload->size().count, chunk);
  return pause(call, *upload, refusal(416, "BLOB_UPLOAD_INVALID", message));
}

http::Answer cancel_upload(const Call& call) {
  const std::unique_ptr<Upload> upload = call.cache.resume_upload(call.repository, call.object);
  if (!upload) return unknown_upload(call);
  upload->cancel();
  return http::Response{204};
}

}  // namespace headroom::registry
