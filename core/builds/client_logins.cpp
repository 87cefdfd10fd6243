#include "core/builds/client_logins.h"

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

Json table_in(const Json& config, const char* key) { return Json::object(config[key].members()); }

Json read_client_config(const Path& file) { return parse_client_config(read_file(file).value_or(""), file); }

}  // namespace

Json parse_client_config(const std::string& text, const std::string& name) try {
  const std::string plain = normalize_text(text);
  return Json::object(Json::parse(trim(plain).empty() ? "{}" : plain, name).members());
} catch (const Error&) {
  throw Error{ErrorKind::usage, name + " is not a Docker client configuration in JSON",
              Hint{"repair it, or remove it and run docker login"}};
}

Json with_login(const Json& config, const std::string& host, const Credentials& login) {
  const std::string header = login.basic();
  const Json entry = Json::object({{"auth", header.substr(header.find(' ') + 1)}});
  return config.with("auths", table_in(config, "auths").with(host, entry));
}

void overlay_docker_config(const Path& original, const Path& folder, const std::string& host,
                           const Credentials& login) {
  const Json config = with_login(read_client_config(original / "config.json"), host, login);
  // A helper without a name means this file, whichever store the other logins are in.
  write_file(folder / "config.json", config.with("credHelpers", table_in(config, "credHelpers").with(host, "")).dump());
  std::error_code absent;
  for (const Path& entry : std::filesystem::directory_iterator{std::filesystem::absolute(original), absent}) {
    if (entry.filename() != "config.json") create_symlink(entry, folder / entry.filename());
  }
}

void merge_auth_files(const std::vector<Path>& originals, const Path& file, const std::string& host,
                      const Credentials& login) {
  Json auths = Json::object({});
  Json helpers = auths;
  for (const Path& original : originals) {
    if (::access(original.c_str(), R_OK) != 0) continue;
    const Json config = read_client_config(original);
    const auto is_new = [&](const std::string& name) { return auths[name].is_null() && helpers[name].is_null(); };
    for (const auto& [name, helper] : config["credHelpers"].members()) {
      if (is_new(name)) helpers = helpers.with(name, helper);
    }
    for (const auto& [name, entry] : config["auths"].members()) {
      if (is_new(name) && !entry.members().empty()) auths = auths.with(name, entry);
    }
  }
  write_file(file, with_login(Json::object({{"auths", auths}, {"credHelpers", helpers}}), host, login).dump());
}

}  // namespace headroom
