#pragma once

#include <vector>

#include "commands/arguments.h"
#include "core/host/job_context.h"
#include "core/jobs/ci.h"

namespace headroom {

/// A command's way to the leases: through the agent if it answers, and otherwise straight to the state folder.
class JobClient {
 public:
  /// Without an agent, `config` takes the place of the one that the arguments name.
  explicit JobClient(const Arguments& arguments, std::optional<Config> config = {})
      : arguments_{arguments}, config_{std::move(config)} {}

  Admission start(const JobStart& start);
  std::optional<Lease> end(const JobEnd& end);
  /// Running ones first, then the history, newest first. With `job`, the history may have only that job's runs.
  std::vector<Lease> list(const std::string& job = {});

  /// Whether the last call went to an agent.
  bool has_agent() const { return has_agent_; }
  const JobContext& own_context();

 private:
  Json call(const char* operation, const Json& parameters);

  const Arguments& arguments_;
  bool has_agent_ = false;
  std::optional<Config> config_;
  std::optional<JobContext> context_;
};

/// This program with the global options that it was given, then `words`.
std::vector<std::string> own_command(const Arguments& arguments, std::initializer_list<std::string> words);

/// `--need`, `--wait` and their like.
std::vector<Option> need_options();

/// What those options and the CI's environment say. Throws a usage error for a bad value.
JobStart read_job_start(const Arguments& arguments, const JobIdentity& identity);

/// Logs an admission's warnings, and its shortages as warnings or as the error.
void log_admission(const Admission& admission);

/// Stands in for an admission that headroom's own trouble prevented.
void warn_and_check_space(const std::string& trouble, const JobStart& start);

/// Adds Markdown to the GitHub step summary or to a Buildkite annotation, where this is such a job.
void publish_summary(const std::string& markdown);

}  // namespace headroom
