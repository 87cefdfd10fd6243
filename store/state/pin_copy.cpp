#include "store/state/pin_copy.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

namespace headroom {
namespace {

/// JSON replaces the bytes that are not UTF-8.
std::string as_stored(const std::string& pattern) { return Json::parse(Json{pattern}.dump(), "a pin").string(); }

}  // namespace

std::set<std::string> PinCopy::read() const try {
  const std::vector<std::string> pins = Json::parse(read_file(file_).value_or("[]"), file_.native()).strings();
  return {pins.begin(), pins.end()};
} catch (const Error& error) {
  if (error.kind() != ErrorKind::corrupt) throw;
  log::warning("{}; the ledger's pins hold, and the file may be deleted", error.what());
  return {};
}

void PinCopy::write(const std::set<std::string>& pins) const {
  write_file(file_, Json{pins}.pretty() + "\n");
  ::chmod(file_.c_str(), 0600);
}

void PinCopy::add(const std::string& pattern) const {
  if (std::set<std::string> pins = read(); pins.insert(as_stored(pattern)).second) write(pins);
}

void PinCopy::remove(const std::string& pattern) const {
  if (std::set<std::string> pins = read(); pins.erase(as_stored(pattern)) > 0) write(pins);
}

std::vector<std::string> PinCopy::lost(const std::vector<std::string>& in_ledger) const {
  std::set<std::string> pins = read();
  for (const std::string& pattern : in_ledger) pins.erase(as_stored(pattern));
  return {pins.begin(), pins.end()};
}

void PinCopy::check(const std::vector<std::string>& in_ledger) const {
  const std::vector<std::string> missing = lost(in_ledger);
  if (missing.empty()) return;
  throw Error{ErrorKind::corrupt,
              fmt::format("the ledger in {} was deleted or replaced, and lacks {}", file_.parent_path().native(),
                          counted(missing.size(), "pin")),
              Hint{"nothing is pruned until headroom doctor --repair has put the pins back"}};
}

}  // namespace headroom
