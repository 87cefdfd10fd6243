#include "core/setup/file_change.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "base/toml.h"
#include "core/host/configuration.h"
#include "os/acting_as.h"

namespace headroom {

std::optional<std::string> SettingsFile::read() const {
  const ActingAs acting{user, group};
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    throw Error{ErrorKind::usage, path.native() + " is not a regular file"};
  return read_file(path, mib(1));
}

void SettingsFile::write(const std::string& text) const {
  const ActingAs acting{user, group};
  const mode_t mask = ::umask(022);
  const ScopeExit restore{[&] { ::umask(mask); }};
  std::error_code ignored;
  create_directories(path.parent_path(), ignored);
  struct stat old {};
  if (::stat(path.c_str(), &old) != 0) return write_file(path, text);
  const Path target = canonical(path);
  ::umask(~old.st_mode & 0777);  // It may hold a proxy's password.
  write_file(target, text);
  if (::chmod(target.c_str(), old.st_mode & 0777) != 0 ||
      (::geteuid() == 0 && ::chown(target.c_str(), old.st_uid, old.st_gid) != 0))
    throw errno_error("keep the owner and the mode of", target.native());
}

void SettingsFile::remove(const Path& kept) const {
  const ActingAs acting{user, group};
  if (::unlink(path.c_str()) != 0) throw errno_error("remove", path.native());
  Path folder = path.parent_path();
  while (folder.native().size() > kept.native().size() && ::rmdir(folder.c_str()) == 0) folder = folder.parent_path();
}

Path SettingsFile::existing_folder() const {
  Path folder = path.parent_path();
  while (folder.has_relative_path() && ::access(folder.c_str(), F_OK) != 0) folder = folder.parent_path();
  return folder;
}

void SettingsFile::check(const std::string& text) const {
  if (text.find('\0') != std::string::npos)
    throw Error{ErrorKind::usage, path.native() + " is not in UTF-8", Hint{"save it as UTF-8"}};
  if (reader == Reader::headroom) {
    parse_config(text, path.native());
  } else if (reader != Reader::docker) {
    TomlTable::parse(text, path.native());
  } else if (const std::string plain = normalize_text(text); !trim(plain).empty()) {
    Json::parse(plain, path.native()).members();
  }
}

FileChange::FileChange(SettingsFile settings) : file{std::move(settings)}, before{file.read()}, after{before} {
  if (before) file.check(*before);
}

void FileChange::replace(std::size_t at, std::size_t count, const std::string& added) {
  if (!after) after.emplace();
  const bool has_crlf = after->find("\r\n") != std::string::npos;
  Edit edit{after->substr(at, count)};
  for (const char c : added) edit.added += c == '\n' && has_crlf ? "\r\n" : std::string(1, c);
  after->replace(at, count, edit.added);
  edits.push_back(std::move(edit));
}

void FileChange::append(const std::string& lines) {
  const std::string text = after.value_or("");
  replace(text.size(), 0, (text.empty() ? "" : text.ends_with('\n') ? "\n" : "\n\n") + lines);
}

std::vector<std::pair<std::size_t, std::string>> bare_lines(std::string_view text) {
  std::vector<std::pair<std::size_t, std::string>> lines;
  const std::string_view body = text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  for (const std::string_view line : split(body, '\n')) {
    std::string bare{line.substr(0, line.find('#'))};
    std::erase_if(bare, [](char c) { return c == ' ' || c == '\t' || c == '\r'; });
    if (!bare.empty()) lines.emplace_back(line.data() - text.data(), std::move(bare));
  }
  return lines;
}

}  // namespace headroom
