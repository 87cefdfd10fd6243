#include "core/planner/sizes/runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/toml.h"

namespace headroom {
namespace {

constexpr std::array<std::string_view, 4> kEngineNames{"classic", "containerd", "buildkit", "podman"};

Bytes parse_rate(std::string_view text) {
  text = trim(text);
  const Bytes rate = parse_bytes(text.substr(0, text.size() - (to_lower(text).ends_with("/s") ? 2 : 0)));
  if (rate.count > 0) return rate;
  throw Error{ErrorKind::usage, "a rate must be above zero", Hint{"write it like 50MB/s"}};
}

Runner read_runner(const TomlTable& table) {
  table.allow_only({"name", "labels", "platform", "engine", "free", "free_inodes", "memory", "cpus", "gpus", "emulates",
                    "count", "pull_rate"});
  const std::optional<Bytes> free = table.parsed("free", parse_bytes);
  const std::optional<Platform> platform = table.parsed("platform", Platform::parse);
  if (!free) throw table.error("free", "missing from this [[runner]]", Hint{"add a line like free = \"42GB\""});
  if (!platform) {
    throw table.error("platform", "missing from this [[runner]]", Hint{"add a line like platform = \"linux/amd64\""});
  }
  const std::vector<std::string> labels = table.texts("labels");
  Runner runner = Runner::empty(table.text("name").value_or(join(labels, ",")),
                                table.parsed("engine", parse_engine).value_or(EngineKind::containerd),
                                {*free, table.parsed("free_inodes", parse_inodes).value_or(kUnlimited)});
  if (runner.name.empty()) {
    throw table.error("labels", "missing from this [[runner]]",
                      Hint{"add the labels that select it in your CI system"});
  }
  runner.labels = labels.empty() ? std::vector{runner.name} : labels;
  runner.platform = *platform;
  const std::string emulates = join(table.texts("emulates"), ",");
  try {
    runner.emulates = parse_platforms(emulates);
  } catch (const Error& error) {
    throw table.error("emulates", error.what(), Hint{error.hint()});
  }
  runner.memory = table.parsed("memory", parse_bytes);
  runner.cpus = table.parsed("cpus", parse_cpus);
  runner.gpus = table.parsed("gpus", parse_whole).value_or(0);
  runner.count = table.parsed("count", parse_whole).value_or(1);
  runner.pull_rate = table.parsed("pull_rate", parse_rate);
  return runner;
}

}  // namespace

Runner Runner::empty(std::string name, EngineKind kind, Space available) {
  Runner runner{.name = std::move(name), .disks = {{.available = available}}};
  runner.use_empty_builder(kind);
  return runner;
}

void Runner::use_empty_builder(EngineKind kind) {
  if (kind == EngineKind::buildkit) {
    // A container builder keeps everything in one of the engine's volumes.
    builder = {kind, image_store.scratch, image_store.scratch, image_store.scratch};
  } else {
    builder = image_store = {kind, image_store.snapshots, image_store.blobs, image_store.scratch};
  }
}

bool Runner::runs_natively(const Platform& other) const {
  const bool same_processor = platform.os == other.os && platform.architecture == other.architecture;
  return platform.runs(other) || (same_processor && other.architecture != "arm");
}

bool Runner::can_run(const Platform& other) const {
  return runs_natively(other) || std::ranges::any_of(emulates, [&](const Platform& emulated) {
           return emulated.os == other.os && emulated.architecture == other.architecture;
         });
}

std::string_view engine_name(EngineKind kind) { return kEngineNames.at(static_cast<std::size_t>(kind)); }

EngineKind parse_engine(std::string_view text) {
  const auto* found = std::ranges::find(kEngineNames, to_lower(trim(text)));
  if (found != kEngineNames.end()) return static_cast<EngineKind>(found - kEngineNames.begin());
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is no kind of engine", text),
              Hint{"use classic, containerd, buildkit or podman"}};
}

std::uint64_t parse_whole(std::string_view text) {
  constexpr std::uint64_t kMost = 1'000'000;
  if (const std::optional<std::uint64_t> number = parse_unsigned(trim(text)); number && *number <= kMost)
    return *number;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a count", text), Hint{"write a whole number, such as 2"}};
}

std::uint64_t parse_inodes(std::string_view text) {
  const Amount amount = parse_count(text);
  if (!amount.percent) return amount.absolute;
  throw Error{ErrorKind::usage, "a runner has no total to take a percentage of", Hint{"write a number, such as 2M"}};
}

double parse_cpus(std::string_view text) {
  std::string_view rest = text;
  const std::optional<Quantity> quantity = take_quantity(rest);
  if (quantity && quantity->unit.empty() && rest.empty()) return static_cast<double>(quantity->number);
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a number of CPUs", text), Hint{"write it like 4 or 1.5"}};
}

std::vector<Runner> parse_pool(std::string_view text, std::string_view file_name) {
  const TomlTable table = TomlTable::parse(text, file_name);
  table.allow_only({"runner"});
  std::vector<Runner> pool;
  for (const TomlTable& entry : table.tables("runner")) pool.push_back(read_runner(entry));
  std::erase_if(pool, [](const Runner& runner) { return runner.count == 0; });
  if (!pool.empty()) return pool;
  throw Error{ErrorKind::usage, fmt::format("{} has no [[runner]] with a count above 0", file_name),
              Hint{"headroom status --format runner prints a host's entry"}};
}

std::vector<Runner> load_pool(const Path& file) {
  std::error_code ignored;
  const std::optional<std::string> text = is_directory(file, ignored) ? std::nullopt : read_file(file, mib(4));
  if (text) return parse_pool(*text, file.native());
  throw Error{ErrorKind::usage, fmt::format("there is no pool file at {}", file.native()),
              Hint{"name a TOML file; headroom status --format runner prints a host's entry"}};
}

}  // namespace headroom
