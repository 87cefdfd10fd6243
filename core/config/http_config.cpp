#include "core/config/http_config.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <net/if.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/toml.h"
#include "core/config/config.h"
#include "oci/reference.h"
#include "os/resources.h"

namespace headroom {
namespace {

std::optional<std::string> normal_ip(int family, const std::string& text) {
  in6_addr binary{};
  std::array<char, INET6_ADDRSTRLEN> normal{};
  if (::inet_pton(family, text.c_str(), &binary) != 1) return std::nullopt;
  return ::inet_ntop(family, &binary, normal.data(), normal.size());
}

bool is_open_ended(std::string_view prefix) { return prefix.find_last_of("-_.") == prefix.size() - 1; }

std::string parse_prefix(std::string_view text) {
  std::string prefix{trim(text)};
  if (prefix.ends_with('/')) prefix.pop_back();
  if (is_repository_name(prefix) || (!prefix.empty() && is_repository_name(prefix + "x"))) return prefix;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not the start of a repository's name", text),
              Hint{"write it in lower case, without host or wildcard, like \"pr/\""}};
}

std::string parse_user_name(const std::string& text) {
  const std::string_view name = trim(text);
  const auto is_plain = [](char c) { return c > ' ' && c < '\x7f' && c != ':' && c != '"' && c != ','; };
  if (!name.empty() && std::ranges::all_of(name, is_plain)) return std::string{name};
  throw Error{ErrorKind::usage, fmt::format("\"{}\" cannot be a user's name", text),
              Hint{"use ASCII without spaces, colons, commas or quotes"}};
}

std::string parse_registry(const std::string& text) {
  std::string host = to_lower(trim(text));
  if (host == "registry-1.docker.io" || host == "index.docker.io") return "docker.io";
  const std::optional<Reference> probe = Reference::try_parse(host + "/a/b");
  if (probe && probe->registry == host) return host;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a registry's host", text),
              Hint{"write it as in image names, like \"docker.io\"; an address with a scheme goes in url"}};
}

std::string parse_url(const std::string& text) {
  const std::string url = to_lower(trim(text));
  if (url.starts_with("https://") || url.starts_with("http://")) return std::string{trim(text)};
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a URL", text), Hint{"start it with https:// or http://"}};
}

std::string parse_interface(const std::string& text) {
  const std::string_view name = trim(text);
  const bool is_plain = name.size() < IFNAMSIZ && name.find_first_of("/: ") == std::string_view::npos;
  if (is_plain && !normal_ip(AF_INET, std::string{name})) return std::string{name};
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not the name of a network interface", text),
              Hint{R"(write it like "docker0", or "" for none)"}};
}

void require(const TomlTable& table, std::string_view key, std::string_view example) {
  if (!table.has(key))
    throw table.error(key, "missing", Hint{fmt::format("add a line like {} = \"{}\"", key, example)});
}

UserConfig read_user(const TomlTable& table) {
  if (table.has("password")) {
    throw table.error("password", "jobs can read this file, so it holds no passwords",
                      Hint{"put it in a file that only root can read, and name that in password_file"});
  }
  table.allow_only({"name", "password_file", "read_only", "push_prefix"});
  require(table, "name", "ci");
  require(table, "password_file", "/etc/headroom/ci.password");
  UserConfig user{.name = *table.parsed("name", parse_user_name),
                  .password_file = *table.parsed("password_file", parse_absolute),
                  .read_only = table.boolean("read_only").value_or(false)};
  for (const std::string& prefix : table.texts("push_prefix")) {
    try {
      user.push_prefixes.push_back(parse_prefix(prefix));
    } catch (const Error& error) {
      throw table.error("push_prefix", error.what(), Hint{error.hint()});
    }
  }
  // An empty list reads as "nowhere", and must not come to mean "anywhere".
  if (table.has("push_prefix") && user.push_prefixes.empty()) user.read_only = true;
  return user;
}

MirrorConfig read_mirror(const TomlTable& table) {
  table.allow_only({"registry", "prefix", "url", "listen", "ca", "user", "password_file"});
  require(table, "registry", "docker.io");
  MirrorConfig mirror{.registry = *table.parsed("registry", parse_registry),
                      .listen = table.parsed("listen", ListenAddress::parse),
                      .ca = table.parsed("ca", parse_absolute)};
  mirror.url = table.parsed("url", parse_url).value_or(mirror.registry);
  mirror.prefix = mirror.registry;
  std::ranges::replace(mirror.prefix, ':', '-');
  mirror.prefix = table.parsed("prefix", parse_prefix).value_or(mirror.prefix);
  if (!is_repository_name(mirror.prefix)) {
    throw table.error("prefix", fmt::format("\"{}\" cannot be a folder of repositories", mirror.prefix),
                      Hint{"give it one like \"hub\""});
  }
  if (table.has("user") || table.has("password_file")) {
    require(table, "user", "robot");
    require(table, "password_file", "/etc/headroom/upstream.password");
    mirror.user = trim(*table.text("user"));
    mirror.password_file = *table.parsed("password_file", parse_absolute);
  }
  return mirror;
}

void add_user(HttpConfig& config, const TomlTable& table) {
  UserConfig user = read_user(table);
  if (std::ranges::count(config.users, user.name, &UserConfig::name) > 0) {
    throw table.error("name", fmt::format("there is already a user \"{}\"", user.name), Hint{"rename or remove one"});
  }
  if (config.anonymous_push && user.is_limited()) {
    throw table.error("name", fmt::format("the limits of \"{}\" protect nothing while anyone may push", user.name),
                      Hint{"remove anonymous_push"});
  }
  config.users.push_back(std::move(user));
}

void check_exposure(const HttpConfig& config, const TomlTable& table, const ListenAddress& address) {
  if (address.is_loopback()) return;
  const auto refuse = [&](std::string_view lack, const char* remedy) {
    return table.error("listen", fmt::format("{} can be reached from the network, {}", address.string(), lack),
                       Hint{fmt::format("{}, or listen on 127.0.0.1", remedy)});
  };
  if (!config.tls_certificate) throw refuse("so it needs TLS and credentials", "set tls_certificate and tls_key");
  if (config.users.empty()) throw refuse("so it needs credentials", "add an [[http.user]] table");
  if (config.anonymous_push) throw refuse("so pushing needs credentials", "remove anonymous_push");
  if (config.anonymous_pull) throw refuse("so pulling needs credentials", "set anonymous_pull = false");
}

void add_mirror(HttpConfig& config, const TomlTable& table) {
  MirrorConfig mirror = read_mirror(table);
  for (const MirrorConfig& other : config.mirrors) {
    if (other.registry == mirror.registry) {
      throw table.error("registry", fmt::format("{} is mirrored twice", mirror.registry), Hint{"remove one table"});
    }
    if (is_under(other.prefix, mirror.prefix) || is_under(mirror.prefix, other.prefix)) {
      throw table.error("prefix", fmt::format("its names overlap those of {}", other.registry),
                        Hint{"give each mirror a prefix of its own"});
    }
  }
  if (mirror.listen) check_exposure(config, table, *mirror.listen);
  config.mirrors.push_back(std::move(mirror));
}

}  // namespace

ListenAddress ListenAddress::parse(std::string_view text) {
  const std::string address = to_lower(trim(text));
  const std::size_t colon = address.rfind(':');
  const std::string host = address.substr(0, colon);
  const std::uint64_t port = parse_unsigned(address.substr(colon + 1)).value_or(UINT64_MAX);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::optional<std::string> ip = host.empty()          ? "0.0.0.0"
                                        : host == "localhost" ? "127.0.0.1"
                                        : bracketed           ? normal_ip(AF_INET6, host.substr(1, host.size() - 2))
                                                              : normal_ip(AF_INET, host);
  if (ip && port <= UINT16_MAX) return {*ip, static_cast<std::uint16_t>(port)};
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not an IP address with a port", text),
              Hint{"write it like 127.0.0.1:5959 or [::1]:5959"}};
}

std::string ListenAddress::string() const {
  return ip.find(':') == std::string::npos ? fmt::format("{}:{}", ip, port) : fmt::format("[{}]:{}", ip, port);
}

bool UserConfig::may_push(std::string_view repository) const {
  const auto covers = [&](const std::string& prefix) { return is_under(repository, prefix); };
  return !read_only && (push_prefixes.empty() || std::ranges::any_of(push_prefixes, covers));
}

std::set<Path> HttpConfig::secret_files() const {
  std::set<Path> files;
  if (tls_key) files.insert(*tls_key);
  for (const UserConfig& user : users) files.insert(user.password_file);
  for (const MirrorConfig& mirror : mirrors) {
    if (!mirror.user.empty()) files.insert(mirror.password_file);
  }
  return files;
}

bool HttpConfig::may_keep(const std::string& repository) const {
  const std::size_t slash = repository.find('/');
  const auto is_mirrored = [&](const MirrorConfig& mirror) {
    return is_under(repository.substr(slash + 1), mirror.prefix);
  };
  if (std::ranges::any_of(mirrors, is_mirrored)) return false;

  const std::string address = to_lower(repository.substr(0, slash));
  const std::size_t colon = address.ends_with(']') ? std::string::npos : address.rfind(':');
  const std::string name = address.substr(0, colon);
  const bool is_here = name == "localhost" || name.starts_with("127.") || name == "[::1]" || name == listen.ip ||
                       std::ranges::count(hosts, name) > 0 || name == to_lower(host_name());
  if (listen.port == 0) return is_here;
  // containerd does not record the port. With one, any name may lead here from the network.
  if (colon == std::string::npos)
    return is_here ||
           (listen.is_wildcard() && listen.port == 443 && (normal_ip(AF_INET, name) || name.starts_with('[')));
  return parse_unsigned(address.substr(colon + 1)) == listen.port && (is_here || !listen.is_loopback());
}

HttpConfig read_http_config(const TomlTable& table) {
  table.allow_only({"listen", "metrics_listen", "hosts", "anonymous_pull", "anonymous_push", "tls_certificate",
                    "tls_key", "bridge", "user", "mirror"});
  HttpConfig config{.listen = table.parsed("listen", ListenAddress::parse).value_or(ListenAddress{}),
                    .metrics_listen = table.parsed("metrics_listen", ListenAddress::parse),
                    .anonymous_push = table.boolean("anonymous_push").value_or(false),
                    .tls_certificate = table.parsed("tls_certificate", parse_absolute),
                    .tls_key = table.parsed("tls_key", parse_absolute),
                    .bridge = table.parsed("bridge", parse_interface)};
  for (const std::string& name : table.texts("hosts")) {
    if (name.find_first_of(":/*") != std::string::npos) {
      throw table.error("hosts", fmt::format("\"{}\" is not a host's name", name),
                        Hint{"write it like runner-1.example.com, without scheme, port or wildcard"});
    }
    config.hosts.push_back(to_lower(trim(name)));
  }
  config.anonymous_pull = table.boolean("anonymous_pull").value_or(config.listen.is_loopback());
  if (config.tls_certificate) require(table, "tls_key", "/etc/headroom/tls.key");
  if (config.tls_key) require(table, "tls_certificate", "/etc/headroom/tls.crt");
  for (const TomlTable& user : table.tables("user")) add_user(config, user);
  check_exposure(config, table, config.listen);
  if (!config.anonymous_pull && (config.anonymous_push || config.users.empty())) {
    throw table.error("anonymous_pull", "nobody could pull, or anybody could push",
                      Hint{"without anonymous pulls, add an [[http.user]] table and leave out anonymous_push"});
  }
  for (const TomlTable& mirror : table.tables("mirror")) add_mirror(config, mirror);
  return config;
}

void serve_builds(std::optional<HttpConfig>& http, bool discover) {
  if (!http) http.emplace();
  http->builds = true;
  if (!http->bridge && discover) http->bridge = "docker0";
}

std::string read_password(const Path& file) {
  const std::optional<std::string> saved = read_file(file, kib(64));
  std::string password{trim(normalize_text(saved.value_or("")))};
  if (!password.empty() && password.find('\n') == std::string::npos) return password;
  throw Error{ErrorKind::usage,
              fmt::format("the password file {} {}", file.native(), saved ? "must hold one line" : "does not exist"),
              Hint{"write the password into it, readable by the agent's user alone"}};
}

bool is_under(std::string_view repository, std::string_view prefix) {
  if (!repository.starts_with(prefix)) return false;
  return repository.size() == prefix.size() || repository[prefix.size()] == '/' || is_open_ended(prefix);
}

}  // namespace headroom
