#pragma once

#include "agent/http/message.h"
#include "base/error.h"
#include "store/cache/cache.h"

/// The shapes of the registry's answers.
namespace headroom::registry {

/// `code` is one of the distribution specification's, such as "BLOB_UNKNOWN".
http::Response refusal(int status, std::string_view code, std::string_view message);
http::Response unknown_blob(std::string_view repository, const Digest& digest);
http::Response unknown_manifest(std::string_view repository, std::string_view version);
http::Response invalid_digest(std::string_view text);

/// The answer to a request that ended in an error. Logs those that are this host's trouble.
http::Response failure(const http::Request& request, const Error& error);

http::Response json_response(const Json& body, std::string_view media_type = "application/json");
http::Response blob_response(const http::Request& request, const Digest& digest, http::Stream content);
http::Response manifest_response(StoredManifest manifest);

/// The type to serve a manifest with: its own if it states one, else `content_type` if that is a manifest's, else the
/// one that its shape implies. Throws if the text is no manifest.
std::string media_type_of(std::string_view content, std::string_view content_type);

}  // namespace headroom::registry
