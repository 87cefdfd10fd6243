#pragma once

#include <map>

#include "base/temporary_folder.h"
#include "commands/arguments.h"
#include "core/builds/references.h"
#include "core/jobs/engine_command.h"
#include "core/jobs/job_origin.h"

namespace headroom {

/// A command of `run`, with the flags and the login that make its builds use the job's cache.
class CachedBuild {
 public:
  /// Leaves the command as it is if it builds nothing, or if `builds` is off. After trouble it does so with a warning.
  CachedBuild(const Arguments& arguments, const std::vector<std::string>& command);

  /// Good for as long as this object lives.
  const std::vector<std::string>& words() const { return words_; }

  /// After a success: stores the cache of a builder that cannot export one. Trouble costs a warning.
  void finish() const;

  /// After a failure: whether the registry went away, or failed the job, during a build that can simply be run again
  /// without it.
  bool lost_registry() const;

 private:
  void prepare();
  void prepare_podman();
  void prepare_docker();
  void prepare_inline(const CacheReferences& caches, const BuildTag& tag);
  bool copy_pushed(const std::string& id) const;
  void ask(const BuildSpec& first);
  void add_flags(const std::vector<std::string>& flags);
  void redirect(const std::string& option, const Path& path);
  std::string run_client(const std::vector<std::string>& rest) const;

  const Arguments& arguments_;
  const std::string job_ = arguments_.value("--job").value_or("");
  std::vector<std::string> words_;
  EngineCommand command_;
  JobOrigin origin_;
  std::optional<CacheGrant> grant_;
  std::optional<TemporaryFolder> folder_;
  std::map<std::string, std::string> variables_;
  /// On the classic image store, the image with this id is pushed under this name.
  Path id_file_;
  std::string inline_name_;
};

}  // namespace headroom
