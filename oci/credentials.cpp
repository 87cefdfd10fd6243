#include "oci/credentials.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"

namespace headroom {
namespace {

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string from_base64(std::string_view text) {
  std::string plain(text.size(), '\0');
  const int length =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(plain.data()), bytes_of(text), static_cast<int>(text.size()));
  plain.resize(excess(std::max(length, 0), std::ranges::count(text, '=')));
  return plain;
}

/// Keys are hosts, or URLs from older clients.
std::string host_of(std::string_view key) {
  if (const std::size_t scheme = key.find("://"); scheme != std::string_view::npos) key.remove_prefix(scheme + 3);
  key = key.substr(0, key.find('/'));
  return key == "index.docker.io" || key == "registry-1.docker.io" ? "docker.io" : std::string{key};
}

Json entry_for(const Json& table, const std::string& registry) {
  for (const auto& [key, entry] : table.members()) {
    if (host_of(key) == registry) return entry;
  }
  return {};
}

std::optional<Credentials> stored(const Json& config, const std::string& registry) {
  const Json entry = entry_for(config["auths"], registry);
  if (std::string token = entry["identitytoken"].string(); !token.empty()) return Credentials{{}, token, true};
  const std::string pair = from_base64(entry["auth"].string());
  if (const std::size_t colon = pair.find(':'); colon != std::string::npos) {
    return Credentials{pair.substr(0, colon), pair.substr(colon + 1)};
  }
  if (entry["username"].is_null()) return std::nullopt;
  return Credentials{entry["username"].string(), entry["password"].string()};
}

std::optional<Credentials> from_helper(const std::string& helper, const std::string& registry) {
  const std::string program = "docker-credential-" + helper;
  std::string cause = "it gave no credentials in JSON";
  try {
    const ProcessResult result =
        run_process({.arguments = {program, "get"},
                     .input = registry == "docker.io" ? "https://index.docker.io/v1/" : registry,
                     .timeout = std::chrono::seconds{20}});
    if ((result.out + result.err).find("credentials not found") != std::string::npos) return std::nullopt;
    if (result.exit_code == 0) {
      const Json answer = Json::parse(result.out, program);
      const std::string user = answer["Username"].string();
      if (answer["Secret"].string().empty()) return std::nullopt;
      return Credentials{user, answer["Secret"].string(), user == "<token>"};
    }
    cause = fmt::format("it ended with code {}", result.exit_code);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::corrupt) cause = error.what();  // A parser's message can quote the secret.
  }
  log::warning("asking {} anonymously, as {} failed: {}", registry, program, cause);
  return std::nullopt;
}

std::optional<Credentials> from_config(const std::string& text, const std::string& name, const std::string& registry) {
  std::string helper;
  try {
    const Json config = Json::parse(trim(text).empty() ? "{}" : normalize_text(text), name);
    helper = entry_for(config["credHelpers"], registry).string();
    if (helper.empty()) helper = config["credsStore"].string();
    if (helper.empty()) return stored(config, registry);
  } catch (const Error&) {
    throw Error{ErrorKind::usage, name + " is not a Docker client configuration in JSON",
                Hint{"repair it, or remove it and run docker login"}};
  }
  return from_helper(helper, registry);
}

}  // namespace

std::string Credentials::basic() const {
  const std::string pair = user + ":" + secret;
  std::string encoded(pair.size() * 2 + 8, '\0');
  encoded.resize(
      EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()), bytes_of(pair), static_cast<int>(pair.size())));
  return "Basic " + encoded;
}

Path docker_config_folder() {
  if (const std::optional<std::string> folder = environment("DOCKER_CONFIG")) return *folder;
  return Path{environment("HOME").value_or("/nonexistent")} / ".docker";
}

std::vector<Path> podman_auth_files() {
  if (const std::optional<std::string> file = environment("REGISTRY_AUTH_FILE")) return {*file};
  const std::optional<std::string> runtime = environment("XDG_RUNTIME_DIR");
  const Path lasting =
      environment("XDG_CONFIG_HOME").value_or(environment("HOME").value_or("/nonexistent") + "/.config");
  return {runtime ? *runtime + "/containers/auth.json" : fmt::format("/run/containers/{}/auth.json", ::getuid()),
          lasting / "containers/auth.json"};
}

std::optional<Credentials> find_credentials(const std::string& registry, const Path& folder,
                                            const std::vector<Path>& auth_files) {
  const std::optional<std::string> text = environment("DOCKER_AUTH_CONFIG");
  std::optional<Credentials> found = text ? from_config(*text, "DOCKER_AUTH_CONFIG", registry) : std::nullopt;
  const auto look_in = [&](const Path& file) {
    if (!found && ::access(file.c_str(), R_OK) == 0) found = from_config(read_file(file).value_or(""), file, registry);
  };
  look_in(folder / "config.json");
  std::ranges::for_each(auth_files, look_in);
  return found;
}

}  // namespace headroom
