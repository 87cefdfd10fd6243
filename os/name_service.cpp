#include "os/name_service.h"

#include <sys/auxv.h>

#include <map>
#include <mutex>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/process.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

bool is_linked_statically() { return ::getauxval(AT_BASE) == 0; }

std::vector<std::string> run_getent(const std::string& database, const std::string& key) {
  try {
    const ProcessResult result = run_process({.arguments = {"getent", "--", database, key}, .timeout = 10s});
    std::istringstream line{result.exit_code == 0 ? result.out.substr(0, result.out.find('\n')) : ""};
    std::vector<std::string> fields;
    for (std::string field; std::getline(line, field, ':');) fields.push_back(field);
    return fields;
  } catch (const Error& error) {
    log::debug("cannot look up {} in {}: {}", key, database, error.what());
    return {};
  }
}

}  // namespace

std::vector<std::string> ask_name_service(const std::string& database, const std::string& key) {
  if (!is_linked_statically()) return {};
  struct Answer {
    std::vector<std::string> fields;
    Stopwatch age;
  };
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::string>, Answer> answers;
  {
    const std::scoped_lock lock{mutex};
    std::erase_if(answers, [](const auto& entry) { return entry.second.age.elapsed() > 1min; });
    if (const auto known = answers.find({database, key}); known != answers.end()) return known->second.fields;
  }
  std::vector<std::string> fields = run_getent(database, key);
  const std::scoped_lock lock{mutex};
  answers[{database, key}] = {fields};
  return fields;
}

}  // namespace headroom
