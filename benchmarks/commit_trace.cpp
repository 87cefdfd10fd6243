// Prints the builds of a repository's last commits as a trace, for `headroom replay` and policy_benchmark. The order,
// the times and what each commit changes are real. Sizes and durations are assumed; docs/benchmarks.md lists them.
//
//   commit_trace_benchmark GIT_FOLDER COMMIT

#include <cmath>

#include "base/json.h"
#include "benchmarks/commit_builds.h"
#include "core/planner/steps/step_text.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostPushes = 1000;
constexpr std::size_t kMostBuilds = 4000;
constexpr Duration kLongest = 365 * 24h;
/// Between the builds of one push.
constexpr Duration kSpacing = 2min;

struct Range {
  double least;
  double most;

  /// Evenly on a logarithmic scale, and the same for the same text.
  double of(const std::string& text) const {
    const double share = static_cast<double>(parse_unsigned(Digest::of(text).hex().substr(0, 6), 16).value()) / 0x1p24;
    return least * std::pow(most / least, share);
  }
};

struct Cost {
  double megabytes;
  double seconds;
};

bool mentions(const std::string& text, std::string_view words) {
  return std::ranges::any_of(split(words, ' '), [&](auto word) { return text.find(word) != std::string::npos; });
}

bool is_machine_learning(const std::string& text) {
  return mentions(to_lower(text), "cuda rocm nvidia gpu hpu gaudi torch tensorflow triton vllm huggingface");
}

/// A new version of a base, or of a step, is about as large as the old one.
std::string without_digits(std::string text) {
  std::erase_if(text, [](char each) { return each >= '0' && each <= '9'; });
  return text;
}

Cost cost_of_base(const Reference& base) {
  const std::string name = without_digits(base.at(base.tag).string());
  const Range sizes = is_machine_learning(name)                                  ? Range{4000, 9000}
                      : mentions(name, "alpine busybox distroless minimal slim") ? Range{10, 200}
                                                                                 : Range{150, 1200};
  const double size = sizes.of(name);
  return {size, 0.5 + size / 50 * Range{0.5, 2}.of("rate " + name)};
}

Cost cost_of_step(const std::string& path, const Step& step, std::size_t files) {
  const std::string name = without_digits(path + step.text);
  const auto draw = [&](Range size, Range time) { return Cost{size.of(name), time.of("time " + name)}; };
  if (step.kind != Step::Kind::run) {
    const double copied = 0.02 * static_cast<double>(files);
    return step.inputs.empty() && !step.downloads ? Cost{copied + 0.01, 0.2 + copied / 50} : draw({10, 150}, {1, 5});
  }
  if (command_kind(step.text) == CommandKind::trivial) return {0.1, 0.5};
  if (command_kind(step.text) == CommandKind::other) return draw({1, 150}, {1, 60});
  const bool large = is_machine_learning(name) && mentions(step.text, "pip uv poetry conda mamba");
  return large ? draw({1000, 8000}, {200, 1500}) : draw({100, 900}, {20, 240});
}

/// Prints each record once, and each build.
class Printer {
 public:
  void add(const std::string& path, const CommitBuild& build, TimePoint time) {
    const BuildGraph& graph = *build.graph;
    std::set<std::string> all;
    for (const ImageUse& use : graph.images) {
      all.insert(use.image.string());
      record(use.image.string(), "pulled from " + use.image.string(), "", cost_of_base(use.image.reference), true);
    }
    std::set<std::string> stages{build.key()};
    for (std::size_t i = 0; i < graph.steps.size(); ++i) {
      const Step& step = graph.steps[i];
      all.insert(build.keys[i]);
      if (!records_.contains(build.keys[i]))
        record(build.keys[i], step.text, build.key_of(step.on), cost_of_step(path, step, build.files[i]), false);
      for (const RootFs& input : step.inputs) stages.insert(build.key_of(input));
    }
    stages.erase("");
    print({{"time", to_rfc3339(time)}, {"uses", stages}});
    largest_ = std::max(largest_, size_of(all));
    latest_[path] = std::move(all);
  }

  /// Room for the latest build of each image, and for the largest build beside them.
  void finish() {
    std::set<std::string> all;
    for (auto& [path, keys] : latest_) all.merge(keys);
    print({{"schema", 1}, {"disk", size_of(all) + largest_}});
  }

 private:
  struct Record {
    Bytes size;
    std::vector<std::string> layers;
  };

  static void print(const Json::Members& line) { fmt::print("{}\n", Json::object(line).dump()); }

  void record(const std::string& key, const std::string& name, const std::string& parent, Cost cost, bool pulled) {
    if (records_.contains(key)) return;
    Record made{Bytes{1'000'000}.scaled(cost.megabytes * Range{0.9, 1.1}.of(key))};
    if (!parent.empty()) made.layers = records_.at(parent).layers;
    made.layers.push_back(key);
    print({{"layer", key},
           {"bytes", made.size},
           {"seconds", cost.seconds * Range{0.8, 1.25}.of("time " + key)},
           {"download", made.size.scaled(pulled ? 1 / 2.8 : 0)}});
    print({{"item", key},
           {"kind", "build-cache"},
           {"name", name},
           {"restore", pulled ? "pull" : "rebuild"},
           {"layers", made.layers},
           {"parents", parent.empty() ? std::vector<std::string>{} : std::vector{parent}}});
    records_[key] = std::move(made);
  }

  Bytes size_of(const std::set<std::string>& keys) const {
    Bytes sum;
    for (const std::string& key : keys) sum += records_.at(key).size;
    return sum;
  }

  std::map<std::string, Record> records_;
  std::map<std::string, std::set<std::string>> latest_;  ///< The records of each Dockerfile's last build.
  Bytes largest_;
};

/// As under a path filter, a push builds the images in which it differs from its base.
void print_trace(const Path& git_folder, const std::string& head) {
  CommitHistory history{git_folder};
  const std::vector<CommitHistory::Push> pushes = history.pushes(head, kMostPushes, kLongest);
  std::multimap<TimePoint, const CommitHistory::Builds::value_type*> builds;
  for (auto push = pushes.rbegin(); push != pushes.rend() && builds.size() < kMostBuilds; ++push) {
    const CommitHistory::Builds& before = history.builds_at(push->base);
    TimePoint time = push->time;
    for (const auto& entry : history.builds_at(push->commit)) {
      const auto& [path, build] = entry;
      if (build.key().empty() || (before.contains(path) && before.at(path).key() == build.key())) continue;
      builds.emplace(std::exchange(time, time + kSpacing), &entry);
    }
  }
  Printer printer;
  for (const auto& [time, entry] : builds) printer.add(entry->first, entry->second, time);
  printer.finish();
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument{"usage: commit_trace_benchmark GIT_FOLDER COMMIT"};
  headroom::test::print_trace(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
