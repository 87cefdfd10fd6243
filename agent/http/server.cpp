#include "agent/http/server.h"

#include <fmt/core.h>
#include <microhttpd.h>

#include <array>
#include <atomic>
#include <cstdio>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace headroom::http {
namespace {

/// Connections that are only told of the limit. Past these too, they are closed without a word.
constexpr unsigned kRefusedConnections = 64;
constexpr unsigned kIdleSeconds = 120;
/// Half of it bounds the headers, and is the most that one read of a body takes.
constexpr Bytes kConnectionMemory = kib(256);
constexpr Bytes kStreamBlock = kib(256);
/// A refused body up to this size is read first, as some clients miss an answer that comes while they send.
constexpr Bytes kDiscardLimit = mib(8);

std::string describe(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  return error != nullptr ? error->describe() : failure.what();
}

Request::Values values_of(MHD_Connection* connection, MHD_ValueKind kind) {
  Request::Values values;
  const auto add = [](void* into, MHD_ValueKind of, const char* name, const char* value) {
    static_cast<Request::Values*>(into)->emplace(of == MHD_HEADER_KIND ? to_lower(name) : name, value ? value : "");
    return MHD_YES;
  };
  MHD_get_connection_values(connection, kind, add, &values);
  return values;
}

/// One request, from its headers to the end of its response.
class Exchange {
 public:
  Exchange(Request request, const Handler& handler) : request_{std::move(request)} {
    guarded([&] { answer_ = handler(request_); });
  }

  /// The library can answer before the body or after it, and closes the connection after an answer before it.
  bool answers_early() const {
    if (!std::holds_alternative<Response>(answer_)) return false;
    const std::optional<Bytes> length = request_.length();
    return !length || *length > kDiscardLimit || (length->count > 0 && request_.headers.contains("expect"));
  }

  void take(std::string_view data) {
    auto* const receiver = std::get_if<Receiver>(&answer_);
    if (receiver == nullptr) return;
    guarded([&] {
      if (std::optional<Response> refusal = receiver->take(data)) answer_ = std::move(*refusal);
    });
  }

  MHD_Result respond(MHD_Connection* connection) {
    if (auto* const receiver = std::get_if<Receiver>(&answer_)) guarded([&] { answer_ = receiver->finish(); });
    const Response& response = std::get<Response>(answer_);
    log::debug("{} {} {}", request_.method, request_.path, response.status);
    const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> made{make_body(), MHD_destroy_response};
    if (!made) return MHD_NO;
    MHD_add_response_header(made.get(), "X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response.headers) {
      MHD_add_response_header(made.get(), name.c_str(), value.c_str());  // Leaves out one with a line break.
    }
    return MHD_queue_response(connection, response.status, made.get());
  }

 private:
  /// No exception may pass into the library.
  template <typename Action>
  void guarded(Action action) {
    try {
      action();
    } catch (const std::exception& failure) {
      log::error("{} {}: {}", request_.method, request_.path, describe(failure));
      answer_ = plain_text(500, "the request failed; see the agent's log");
    }
  }

  /// The library is done with the body before it reports the request as ended.
  MHD_Response* make_body() {
    auto& response = std::get<Response>(answer_);
    if (!response.stream) {
      return MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_PERSISTENT);
    }
    const Bytes size = response.stream->size.value_or(Bytes{MHD_SIZE_UNKNOWN});
    const Bytes block = request_.method == "HEAD" ? Bytes{1} : std::clamp(size, Bytes{1}, kStreamBlock);
    return MHD_create_response_from_callback(size.count, block.count, read_stream, this, nullptr);
  }

  static ssize_t read_stream(void* self, std::uint64_t offset, char* buffer, std::size_t size) {
    const Exchange& exchange = *static_cast<Exchange*>(self);
    try {
      const Stream& stream = *std::get<Response>(exchange.answer_).stream;
      if (const std::size_t count = stream.read(offset, {buffer, size})) return static_cast<ssize_t>(count);
      if (!stream.size) return MHD_CONTENT_READER_END_OF_STREAM;
    } catch (const std::exception& failure) {
      log::error("GET {} was cut short: {}", exchange.request_.path, describe(failure));
    }
    return MHD_CONTENT_READER_END_WITH_ERROR;
  }

  Request request_;
  Answer answer_;
};

Answer refuse_as_surplus(const Request& /*request*/) {
  return plain_text(429, fmt::format("{} connections are open, which is the limit; try again", kMostConnections))
      .with("Retry-After", "1")
      .with("Connection", "close");
}

}  // namespace

class Server::Daemon {
 public:
  Daemon(std::optional<TlsIdentity> tls, Handler handler) : tls_{std::move(tls)}, handler_{std::move(handler)} {
    const auto address = [](auto* function) { return reinterpret_cast<std::intptr_t>(function); };
    std::string priorities = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
    std::vector<MHD_OptionItem> options{{MHD_OPTION_EXTERNAL_LOGGER, address(on_message)},
                                        {MHD_OPTION_NOTIFY_CONNECTION, address(on_connection), this},
                                        {MHD_OPTION_NOTIFY_COMPLETED, address(on_end)},
                                        {MHD_OPTION_CONNECTION_LIMIT, kMostConnections + kRefusedConnections},
                                        {MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds},
                                        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionMemory.count}};
    if (tls_) {
      options.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, tls_->certificate.data()});
      options.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, tls_->key.data()});
      options.push_back({MHD_OPTION_HTTPS_PRIORITIES, 0, priorities.data()});
    }
    options.push_back({MHD_OPTION_END});
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                           MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ERROR_LOG | (tls_ ? MHD_USE_TLS : 0);
    daemon_.reset(MHD_start_daemon(flags, 0, nullptr, nullptr, on_request, this, MHD_OPTION_ARRAY, options.data(),
                                   MHD_OPTION_END));
    if (daemon_) return;
    if (!tls_) throw Error{ErrorKind::failed, "cannot start the HTTP server", Hint{"--verbose shows the cause"}};
    throw Error{ErrorKind::usage, "cannot serve TLS with this certificate and key",
                Hint{"both must be in PEM and belong together, and the key must have no passphrase"}};
  }

  bool has_tls() const { return tls_.has_value(); }
  void admit(int socket, const sockaddr* peer, socklen_t length) {
    MHD_add_connection(daemon_.get(), socket, peer, length);  // Closes the socket if it fails.
  }

 private:
  static void on_message(void* /*context*/, const char* format, va_list arguments) {
    std::array<char, 256> message{};
    std::vsnprintf(message.data(), message.size(), format, arguments);
    log::debug("HTTP server: {}", trim(message.data()));
  }

  /// A connection within the limit is marked with the daemon's address.
  static void on_connection(void* self, MHD_Connection* /*connection*/, void** mark,
                            MHD_ConnectionNotificationCode event) {
    std::atomic<unsigned>& served = static_cast<Daemon*>(self)->served_;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
      if (*mark != nullptr) --served;
    } else if (served < kMostConnections) {
      ++served;
      *mark = self;
    }
  }

  /// Called once with the headers, then for each part of the body, then once more.
  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path, const char* method,
                               const char* /*version*/, const char* data, std::size_t* size, void** context) {
    if (auto* const exchange = static_cast<Exchange*>(*context)) {
      if (*size == 0) return exchange->respond(connection);
      exchange->take({data, std::exchange(*size, 0)});
      return MHD_YES;
    }
    const Daemon& daemon = *static_cast<Daemon*>(self);
    const bool served = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    auto* const exchange = new Exchange{{method, path, values_of(connection, MHD_GET_ARGUMENT_KIND),
                                         values_of(connection, MHD_HEADER_KIND), daemon.has_tls()},
                                        served ? daemon.handler_ : Handler{refuse_as_surplus}};
    *context = exchange;
    return exchange->answers_early() ? exchange->respond(connection) : MHD_YES;
  }

  static void on_end(void* /*self*/, MHD_Connection* /*connection*/, void** context,
                     MHD_RequestTerminationCode /*why*/) {
    delete static_cast<Exchange*>(std::exchange(*context, nullptr));
  }

  std::optional<TlsIdentity> tls_;
  Handler handler_;
  std::atomic<unsigned> served_{0};
  std::unique_ptr<MHD_Daemon, decltype(&MHD_stop_daemon)> daemon_{nullptr, MHD_stop_daemon};
};

Server::Server(const ListenAddress& address, std::optional<TlsIdentity> tls, Handler handler,
               std::function<bool(const sockaddr& peer)> admits)
    : daemon_{std::make_unique<Daemon>(std::move(tls), std::move(handler))},
      listener_{address, daemon_->has_tls(),
                [this, admits = std::move(admits)](int socket, const sockaddr* peer, socklen_t length) {
                  if (!admits || admits(*peer)) return daemon_->admit(socket, peer, length);
                  ::close(socket);
                }} {}

Server::~Server() = default;

}  // namespace headroom::http
