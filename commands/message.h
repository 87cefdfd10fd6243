#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace headroom {

/// An operation on the host, the same whether the agent or the command itself carries it out.
struct Request {
  std::string operation;
  Json arguments;
  bool json = false;  ///< Answer in JSON rather than text.
};

struct Reply {
  std::string output;                 ///< For stdout.
  std::vector<std::string> warnings;  ///< For stderr.
  ExitCode exit_code = ExitCode::done;
};

/// On the agent's socket, each message is one JSON object, ended by closing that direction.
std::string encode(const Request& request);
std::string encode(const Reply& reply);
std::string encode(const Error& error);
Request decode_request(std::string_view text);
/// Throws the error that the agent sent, if it sent one.
Reply decode_reply(std::string_view text);

}  // namespace headroom
