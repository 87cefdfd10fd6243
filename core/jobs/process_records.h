#pragma once

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "os/process_tree.h"
#include "store/state/ledger.h"

namespace headroom {

/// What the agent knows about a user's process, for as long as that runs. A note in the ledger carries it over a
/// restart; while the ledger cannot be used, it is only in memory. `Value` has `to_json()` and `from(const Json&)`.
template <typename Value>
class ProcessRecords {
 public:
  struct Record {
    ProcessId process;
    uid_t user = 0;
    Value value;
  };

  /// Nothing is saved if `state_folder` is empty.
  ProcessRecords(Path state_folder, std::string note) : folder_{std::move(state_folder)}, note_{std::move(note)} {
    try {
      if (folder_.empty() || !Ledger::exists_in(folder_)) return;
      for (const Json& each : Json::parse(Ledger::in(folder_).note(note_).value_or("[]"), note_).elements()) {
        const ProcessId process{static_cast<pid_t>(each["pid"].integer()),
                                static_cast<std::uint64_t>(each["start"].integer()), each["boot"].string()};
        records_.push_back({process, static_cast<uid_t>(each["user"].integer()), Value::from(each["value"])});
      }
    } catch (const Error& error) {
      log::warning("running jobs have lost their {}: {}", note_, error.describe());
    }
  }

  /// Null unless one matches whose process still runs.
  template <typename Matches>
  const Record* find(Matches matches) const {
    const auto found =
        std::ranges::find_if(records_, [&](const Record& each) { return matches(each) && is_running(each.process); });
    return found == records_.end() ? nullptr : &*found;
  }

  /// Throws a `busy` error if the user has too many.
  void add(Record record) {
    std::erase_if(records_, [](const Record& each) { return !is_running(each.process); });
    if (std::ranges::count(records_, record.user, &Record::user) >= kMostPerUser) {
      throw Error{ErrorKind::busy, fmt::format("this user has {} {}, which is the limit", kMostPerUser, note_)};
    }
    records_.push_back(std::move(record));
    save();
  }

  /// Gives the record of a process another value.
  void replace(const ProcessId& process, const Value& value) {
    for (Record& each : records_) {
      if (each.process == process) each.value = value;
    }
    save();
  }

 private:
  static constexpr std::ptrdiff_t kMostPerUser = 256;

  void save() const try {
    const auto to_json = [](const Record& each) {
      return Json::object({{"pid", each.process.pid},
                           {"start", each.process.start},
                           {"boot", each.process.boot},
                           {"user", each.user},
                           {"value", each.value.to_json()}});
    };
    if (!folder_.empty()) Ledger::in(folder_).set_note(note_, Json::array(records_, to_json).dump());
  } catch (const Error& error) {
    log::warning("a restart would lose the {} of running jobs: {}", note_, error.describe());
  }

  Path folder_;
  std::string note_;
  std::vector<Record> records_;
};

}  // namespace headroom
