#include "base/http.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <cctype>
#include <exception>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

/// What libcurl's callbacks share. They are called from C, so an exception waits here.
struct Exchange {
  const HttpRequest& request;
  HttpResponse response;
  bool ended_early = false;
  std::exception_ptr failure;
};

std::string server_of(const HttpRequest& request) {
  // A query can hold a signature, which does not belong in a log.
  return request.unix_socket ? request.unix_socket->native() : url_to_show(request.url);
}

std::size_t on_header(char* data, std::size_t /*unit*/, std::size_t size, void* context) {
  HttpResponse& response = static_cast<Exchange*>(context)->response;
  const std::string_view line = trim({data, size});
  if (line.starts_with("HTTP/")) {
    const std::vector<std::string_view> words = split(line, ' ');
    response = {.status = static_cast<int>(words.size() > 1 ? parse_unsigned(words[1]).value_or(0) : 0)};
  } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    std::string& value = response.headers[to_lower(line.substr(0, colon))];
    if (!value.empty()) value += ", ";
    value += trim(line.substr(colon + 1));
  }
  return size;
}

std::size_t on_body(char* data, std::size_t /*unit*/, std::size_t size, void* context) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  const HttpRequest& request = exchange.request;
  try {
    if (request.on_data && exchange.response.ok()) {
      exchange.ended_early = !request.on_data(exchange.response, {data, size});
      return exchange.ended_early ? 0 : size;
    }
    if (exchange.response.body.size() + size > request.body_limit.count) {
      throw Error{ErrorKind::corrupt, fmt::format("the answer from {} is larger than the limit of {}",
                                                  server_of(request), to_string(request.body_limit))};
    }
    exchange.response.body.append(data, size);
    return size;
  } catch (...) {
    exchange.failure = std::current_exception();
    return 0;
  }
}

int on_progress(void* context, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_put*/, curl_off_t /*put*/) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  if (exchange.request.stop.stop_requested()) exchange.ended_early = true;
  return exchange.ended_early ? 1 : 0;
}

std::size_t on_upload(char* data, std::size_t unit, std::size_t count, void* context) {
  const ssize_t got = ::read(static_cast<Exchange*>(context)->request.upload->first->get(), data, unit * count);
  return got > 0 ? static_cast<std::size_t>(got) : CURL_READFUNC_ABORT;
}

/// Where the host keeps the authorities that it trusts. A distribution's own libcurl knows that, and needs no answer.
const char* host_authorities() {
  static const curl_version_info_data& built_in = *curl_version_info(CURLVERSION_NOW);
  if (built_in.cainfo != nullptr || built_in.capath != nullptr) return nullptr;
  for (const char* file : {
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Alpine, Arch, NixOS
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL, Amazon Linux
           "/etc/pki/tls/certs/ca-bundle.crt",                   // Their older name
           "/etc/ssl/ca-bundle.pem",                             // SUSE
           "/etc/ssl/cert.pem",                                  // OpenSSL's own name
       }) {
    if (::access(file, R_OK) == 0) return file;
  }
  return nullptr;
}

void set_authorities(CURL* curl, std::string authorities) {
  const char* const file = host_authorities();
  if (authorities.empty()) {
    if (file != nullptr) curl_easy_setopt(curl, CURLOPT_CAINFO, file);
    return;
  }
  if (file != nullptr) authorities += "\n" + read_file(file).value_or("");  // The text takes the file's place.
  curl_blob blob{authorities.data(), authorities.size(), CURL_BLOB_COPY};
  curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob);
}

void set_tls(CURL* curl, const TlsOptions& tls) {
  set_authorities(curl, tls.authorities);
  if (tls.certificate) curl_easy_setopt(curl, CURLOPT_SSLCERT, tls.certificate->c_str());
  if (tls.key) curl_easy_setopt(curl, CURLOPT_SSLKEY, tls.key->c_str());
  curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, tls.verify ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, tls.verify ? 2L : 0L);
}

CURL* thread_handle() {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  thread_local const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle{curl_easy_init(), curl_easy_cleanup};
  if (!handle) throw Error{ErrorKind::failed, "cannot start the HTTP client"};
  curl_easy_reset(handle.get());
  return handle.get();
}

HeaderList header_list(const HttpRequest& request) {
  HeaderList list{curl_slist_append(nullptr, "Expect:"), curl_slist_free_all};
  for (const auto& [name, value] : request.headers) {
    const std::string line = fmt::format("{}: {}", name, value);
    if (line.find_first_of("\r\n") != std::string::npos) {
      throw Error{ErrorKind::corrupt, fmt::format("the {} header for {} has a line break", name, server_of(request))};
    }
    curl_slist_append(list.get(), line.c_str());
  }
  return list;
}

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpResponse send(const HttpRequest& request) {
  CURL* curl = thread_handle();
  Exchange exchange{request};
  std::array<char, CURL_ERROR_SIZE> cause{};
  const HeaderList headers = header_list(request);

  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "headroom");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  if (request.timeout) curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(*request.timeout / 1ms));
  if (request.compressed) curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  if (request.proxy) curl_easy_setopt(curl, CURLOPT_PROXY, request.proxy->c_str());
  if (!request.unix_socket) set_tls(curl, request.tls);
  if (request.longest_stall) {
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.longest_stall->count()));
  }
  if (request.unix_socket) {
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, request.unix_socket->c_str());
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
  }
  const HeaderList detour{request.connect_to.empty()
                              ? nullptr
                              : curl_slist_append(nullptr, fmt::format("::{}:", request.connect_to).c_str()),
                          curl_slist_free_all};
  curl_easy_setopt(curl, CURLOPT_CONNECT_TO, detour.get());
  if (request.method == "HEAD") curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (request.upload) {
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.upload->second.count));
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_upload);
    curl_easy_setopt(curl, CURLOPT_READDATA, &exchange);
  } else if (request.method == "POST" || request.method == "PUT" || request.method == "PATCH") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
  }
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

  const CURLcode code = curl_easy_perform(curl);
  curl_easy_reset(curl);  // The handle outlives what its options point to.
  if (exchange.failure) std::rethrow_exception(exchange.failure);
  if (code == CURLE_OK || exchange.ended_early) return std::move(exchange.response);
  const char* why = cause[0] != '\0' && code != CURLE_COULDNT_CONNECT ? cause.data() : curl_easy_strerror(code);
  const bool untrusted =
      code == CURLE_PEER_FAILED_VERIFICATION && std::string_view{why}.find("local issuer") != std::string_view::npos;
  throw Error{ErrorKind::unreachable, fmt::format("no answer from {}: {}", server_of(request), why),
              Hint{untrusted ? "install the package ca-certificates, and add a private authority to it" : ""}};
}

std::string url_to_show(std::string_view url) {
  std::string shown{url.substr(0, url.find('?'))};
  const std::size_t host = shown.find("//") + 2;
  const std::size_t at = shown.rfind('@', shown.find('/', host));
  return at != std::string::npos && at >= host ? shown.erase(host, at + 1 - host) : shown;
}

std::string resolve_url(const std::string& base, const std::string& link) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url{curl_url(), curl_url_cleanup};
  char* text = nullptr;
  if (curl_url_set(url.get(), CURLUPART_URL, base.c_str(), 0) != CURLUE_OK ||
      curl_url_set(url.get(), CURLUPART_URL, link.substr(0, link.find('#')).c_str(), 0) != CURLUE_OK ||
      curl_url_get(url.get(), CURLUPART_URL, &text, 0) != CURLUE_OK)
    return {};
  const std::unique_ptr<char, decltype(&curl_free)> owned{text, curl_free};
  return std::string_view{text}.starts_with("http") ? text : "";
}

std::string url_encode(std::string_view text, std::string_view keep) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) != 0 || std::string_view{"-._~"}.find(c) != std::string_view::npos ||
                       keep.find(c) != std::string_view::npos;
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace headroom
