#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "store/database.h"

namespace headroom {

/// What the planner remembers between runs, in a file of the caller's own: what it has read from registries, and what
/// earlier builds took. None of it is needed, so no call throws: where the file cannot be used, the store carries on in
/// memory. Safe from any thread, and from several processes.
class PlanStore {
 public:
  /// The file stores these numbers.
  enum class Kind {
    document = 0,      ///< A manifest or a config, by digest.
    tag = 1,           ///< The digest that a tag last had.
    layer_size = 2,    ///< By the blob's digest.
    history = 3,       ///< The records of one build.
    package_page = 4,  ///< The files on a page of a Python index, by the digest of its URL.
    wheel = 5,         ///< What is in one, likewise.
  };

  /// The most that the entries of each kind take together. The least recently used go first.
  static constexpr Bytes kLimitPerKind = mib(16);

  /// Uses the first of `folders` that can be written, and makes it if need be.
  explicit PlanStore(const std::vector<Path>& folders = {});
  PlanStore(const PlanStore&) = delete;
  PlanStore& operator=(const PlanStore&) = delete;
  ~PlanStore() { save(); }

  std::optional<std::string> get(Kind kind, const std::string& key);
  void put(Kind kind, const std::string& key, std::string value);

  /// Writes what was put, and which entries were used, in one transaction.
  void save();

 private:
  using Key = std::pair<Kind, std::string>;

  void open(const Path& file);
  void trim(Kind kind);

  std::mutex mutex_;
  std::optional<Database> database_;
  std::map<Key, std::string> changed_;
  std::vector<Key> used_;
};

}  // namespace headroom
