#include "render/replay.h"

#include <fmt/core.h>

#include "base/text.h"
#include "commands/commands.h"
#include "core/host/configuration.h"

namespace headroom {
namespace {

constexpr Bytes kLargestTrace = gib(1);

/// As typed, so a percentage is still to be taken of the trace's own disk.
std::vector<Amount> disks_asked(const Arguments& arguments) try {
  std::vector<Amount> disks;
  for (const std::string& list : arguments.all("--disk")) {
    for (const std::string_view size : split(list, ',')) disks.push_back(parse_size(size));
  }
  if (disks.empty()) disks.push_back({.percent = 100});
  return disks;
} catch (const Error& error) {
  throw error.within("--disk");
}

Bytes size_of(const Amount& disk, const Trace& trace) {
  if (const Bytes size = disk.of(trace.disk.value_or(Bytes{})); size > Bytes{}) return size;
  throw Error{ErrorKind::usage, "there is no disk size to replay at", Hint{"give one, such as --disk 100GB"}};
}

Reply read_trace_file(const std::string& file) {
  const Hint hint{"name a trace file, or none for this host's history"};
  if (std::error_code ignored; std::filesystem::is_directory(file, ignored)) {
    throw Error{ErrorKind::usage, fmt::format("{} is a folder", file), hint};
  }
  if (std::optional<std::string> text = read_file(file, kLargestTrace)) return {std::move(*text)};
  throw Error{ErrorKind::usage, fmt::format("there is no file {}", file), hint};
}

}  // namespace

Reply run_replay(const Arguments& arguments) {
  const std::optional<std::string> file = arguments.value("TRACE");
  if (arguments.has("--export") && (file || arguments.has("--disk") || arguments.has("--json"))) {
    throw Error{ErrorKind::usage, "--export prints this host's history as a trace, and replays nothing",
                Hint{"leave out TRACE, --disk and --json"}};
  }
  const std::vector<Amount> disks = disks_asked(arguments);
  const Config config = load_config(arguments.value("--config"));
  // The replay runs in this process, so that the agent is not kept from its work.
  Reply reply = file ? read_trace_file(*file) : perform(arguments, "history", Json::object({}));
  if (arguments.has("--export")) return reply;

  const Trace trace = parse_trace(reply.output, file.value_or("this host's history"));
  if (trace.jobs.empty() && file) {
    throw Error{ErrorKind::usage, fmt::format("{} has no jobs", *file), Hint{R"(add lines with "time" and "uses")"}};
  }
  if (trace.jobs.empty()) {
    reply.warnings.insert(reply.warnings.begin(), "no use of any item has been recorded on this host");
    throw Error{ErrorKind::failed, join(reply.warnings, "; "),
                Hint{"leave headroom agent --dry-run running for a while"}};
  }
  std::vector<Comparison> comparisons;
  comparisons.reserve(disks.size());
  for (const Amount& disk : disks) comparisons.push_back(compare_policies(trace, size_of(disk, trace), config));
  reply.output = arguments.has("--json") ? replay_json(trace, comparisons) : replay_text(trace, comparisons);
  return reply;
}

}  // namespace headroom
