#include "commands/message.h"

namespace headroom {

std::string encode(const Request& request) {
  return Json::object({{"operation", request.operation}, {"arguments", request.arguments}, {"json", request.json}})
      .dump();
}

Request decode_request(std::string_view text) {
  const Json json = Json::parse(text, "the request");
  return {json["operation"].string(), json["arguments"], json["json"].boolean()};
}

std::string encode(const Reply& reply) {
  return Json::object(
             {{"output", reply.output}, {"warnings", reply.warnings}, {"exit_code", static_cast<int>(reply.exit_code)}})
      .dump();
}

std::string encode(const Error& error) {
  return Json::object({{"error", error.what()}, {"hint", error.hint()}, {"kind", static_cast<int>(error.kind())}})
      .dump();
}

Reply decode_reply(std::string_view text) {
  const Json json = Json::parse(text, "the agent's answer");
  if (!json["error"].is_null()) {
    throw Error{static_cast<ErrorKind>(json["kind"].integer()), json["error"].string(), Hint{json["hint"].string()}};
  }
  return {json["output"].string(), json["warnings"].strings(), static_cast<ExitCode>(json["exit_code"].integer())};
}

}  // namespace headroom
