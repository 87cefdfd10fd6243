#include "tests/support/workloads.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using Positions = std::vector<std::size_t>;

constexpr int kDays = 28;
constexpr Bytes gb(std::uint64_t count) { return {count * 1'000'000'000}; }

/// Values are drawn from it evenly on a logarithmic scale.
struct Range {
  double least;
  double most;
};

struct Registry {
  const char* prefix;
  double mb_per_second;  ///< On disk. Each layer is up to twice as fast or as slow, and takes half a second more.
};
constexpr Registry kHub{"", 50};
constexpr Registry kOwn{"registry.example/", 100};

/// Writes a trace. Sizes are in MB.
class Author {
 public:
  explicit Author(std::uint64_t seed) : random_{seed} {}

  double uniform() { return std::uniform_real_distribution{}(random_); }
  bool chance(double probability) { return uniform() < probability; }
  std::size_t below(std::size_t limit) { return random_() % limit; }
  double draw(Range range) { return range.least * std::pow(range.most / range.least, uniform()); }

  /// A rank by Zipf's law.
  std::size_t favourite(std::size_t count) {
    std::vector<double> weights;
    while (weights.size() < count) weights.push_back(1 / static_cast<double>(weights.size() + 1));
    return std::discrete_distribution<std::size_t>{weights.begin(), weights.end()}(random_);
  }

  std::size_t pulled(double size, const Registry& registry) {
    return layer(size, 0.5 + size / registry.mb_per_second * draw({0.5, 2}), size / 2.8);
  }
  std::size_t built(double size, double seconds) {
    return layer(size * draw({0.9, 1.1}), seconds * draw({0.8, 1.25}), 0);
  }

  std::size_t image(std::string name, Positions layers, Restore restore = Restore::pull) {
    trace_.items.push_back({false, std::move(name), restore, std::move(layers)});
    return trace_.items.size() - 1;
  }

  /// A cache record, which holds its parent's layers too.
  std::size_t record(std::string step, std::size_t own, std::optional<std::size_t> parent = {}) {
    Trace::Item item{true, std::move(step), parent ? Restore::rebuild : Restore::pull};
    if (parent) item.layers = layers_of(*parent);
    if (parent) item.parents = {*parent};
    item.layers.push_back(own);
    trace_.items.push_back(std::move(item));
    return trace_.items.size() - 1;
  }

  const Positions& layers_of(std::size_t item) const { return trace_.items[item].layers; }

  void job(Duration time, Positions uses, Range scratch) {
    trace_.jobs.push_back({TimePoint{std::chrono::days{20'000}} + time, std::move(uses), megabytes(draw(scratch))});
  }

  /// The times of a day's jobs, in order. Nine in ten fall into ten working hours, and a weekend has a tenth as many.
  std::vector<Duration> times(int day, int per_weekday) {
    std::vector<Duration> all(std::poisson_distribution{per_weekday * (day % 7 < 5 ? 1 : 0.1)}(random_));
    for (Duration& time : all) time = day * 24h + (chance(0.9) ? 8h + 1s * below(36'000) : 1s * below(86'400));
    std::ranges::sort(all);
    return all;
  }

  Trace finish() {
    std::ranges::stable_sort(trace_.jobs, {}, &Trace::Job::time);
    return std::move(trace_);
  }

 private:
  static Bytes megabytes(double size) { return Bytes{1'000'000}.scaled(size); }
  std::size_t layer(double size, double seconds, double download) {
    trace_.layers.push_back({megabytes(size), megabytes(download), seconds});
    return trace_.layers.size() - 1;
  }

  std::mt19937_64 random_;
  Trace trace_;
};

/// Images that others publish, such as databases for tests. Now and then one gets a new version under its tag.
class ImageLookups {
 public:
  ImageLookups(Author& author, std::size_t count, Range size, const Registry& registry)
      : author_{author}, registry_{registry} {
    for (int i = 0; i < 4; ++i) systems_.push_back(author.pulled(author.draw({10, 130}), registry));
    while (sizes_.size() < count) sizes_.push_back(author.draw(size));
    for (std::size_t i = 0; i < count; ++i) images_.push_back(publish(i));
  }

  void next_day() {
    for (std::size_t i = 0; i < images_.size(); ++i) {
      if (author_.chance(1.0 / 30)) images_[i] = publish(i);
    }
  }

  std::size_t at(std::size_t rank) const { return images_[rank]; }
  std::size_t pick() { return at(author_.favourite(images_.size())); }

 private:
  std::size_t publish(std::size_t i) {
    return author_.image(fmt::format("{}tool-{}", registry_.prefix, i),
                         {systems_[i % systems_.size()], author_.pulled(sizes_[i], registry_)});
  }

  Author& author_;
  Registry registry_;
  Positions systems_;
  std::vector<double> sizes_;
  Positions images_;
};

struct ProjectKind {
  std::size_t bases;
  Range base_size;
  Range dependencies_size;
  Range dependencies_seconds;
  Range code_size;
  Range code_seconds;
  double new_dependencies;  ///< For each commit.
};
constexpr ProjectKind kService{6, {150, 1200}, {100, 900}, {20, 240}, {10, 150}, {10, 120}, 0.04};
constexpr ProjectKind kModel{2, {6000, 9000}, {3000, 8000}, {400, 1500}, {200, 2000}, {30, 200}, 0.2};

/// Repositories that are built here in three steps: a base, dependencies and code. Those on one base have steps that
/// read the same. A base gets a new version about once in three weeks.
class Projects {
 public:
  Projects(Author& author, std::size_t count, const ProjectKind& kind) : author_{author}, kind_{kind} {
    for (std::size_t i = 0; i < kind.bases; ++i) base_sizes_.push_back(author.draw(kind.base_size));
    for (std::size_t i = 0; i < kind.bases; ++i) bases_.push_back(new_base(i));
    while (all_.size() < count) {
      all_.push_back({author.favourite(kind.bases), author.draw(kind.dependencies_size),
                      author.draw(kind.dependencies_seconds), author.draw(kind.code_size),
                      author.draw(kind.code_seconds)});
    }
  }

  void next_day() {
    for (std::size_t i = 0; i < bases_.size(); ++i) {
      if (author_.chance(1.0 / 21)) bases_[i] = new_base(i);
    }
  }

  /// The last record of a new commit's build. A branch leaves the project as it was, and changes more dependencies.
  std::size_t commit(std::size_t rank, bool branch = false) {
    Project copy = all_[rank];
    Project& project = branch ? copy : all_[rank];
    if (project.built_on != bases_[project.base] || author_.chance(kind_.new_dependencies * (branch ? 4 : 1))) {
      project.built_on = bases_[project.base];
      project.dependencies =
          author_.record(fmt::format("install on {}", project.base),
                         author_.built(project.dependencies_size, project.dependencies_seconds), project.built_on);
    }
    project.code = author_.record(fmt::format("compile on {}", project.base),
                                  author_.built(project.code_size, project.code_seconds), project.dependencies);
    return *project.code;
  }

  /// One build in four is of a commit that was built before.
  std::size_t build(std::size_t rank) {
    return all_[rank].code && author_.chance(0.25) ? *all_[rank].code : commit(rank);
  }

 private:
  struct Project {
    std::size_t base;
    double dependencies_size;
    double dependencies_seconds;
    double code_size;
    double code_seconds;
    std::optional<std::size_t> built_on;
    std::optional<std::size_t> dependencies;
    std::optional<std::size_t> code;
  };

  std::size_t new_base(std::size_t i) {
    return author_.record(fmt::format("base {}", i), author_.pulled(base_sizes_[i], kHub));
  }

  Author& author_;
  ProjectKind kind_;
  std::vector<double> base_sizes_;
  Positions bases_;
  std::vector<Project> all_;
};

constexpr Range kWorkspace{100, 2000};
constexpr Range kToolSize{40, 1500};

/// Eighty services, built and pushed by a container builder, and tested beside third-party images.
Trace services(std::uint64_t seed) {
  constexpr std::size_t kServices = 80;
  Author author{seed};
  Projects projects{author, kServices, kService};
  ImageLookups tools{author, 40, kToolSize, kHub};
  for (int day = 0; day < kDays; ++day, projects.next_day(), tools.next_day()) {
    for (const Duration time : author.times(day, 150)) {
      Positions uses{author.chance(0.7) ? projects.build(author.favourite(kServices)) : tools.pick()};
      for (std::size_t more = author.below(3); more > 0; --more) uses.push_back(tools.pick());
      author.job(time, uses, kWorkspace);
    }
  }
  return author.finish();
}

/// Five large images, rebuilt each night by Docker's own builder and run by day. Some jobs run an older night's.
Trace models(std::uint64_t seed) {
  constexpr std::size_t kModels = 5;
  Author author{seed};
  Projects projects{author, kModels, kModel};
  ImageLookups tools{author, 6, {1000, 12'000}, kHub};
  std::array<Positions, kModels> nightly;
  for (int day = 0; day < kDays; ++day, projects.next_day(), tools.next_day()) {
    for (std::size_t model = 0; model < kModels; ++model) {
      const std::size_t code = projects.commit(model);
      nightly[model].push_back(
          author.image(fmt::format("model-{}:{}", model, day), author.layers_of(code), Restore::rebuild));
      author.job(day * 24h + 1h + 40min * model, {code, nightly[model].back()}, {2000, 8000});
    }
    for (const Duration time : author.times(day, 30)) {
      const Positions& nights = nightly[author.favourite(kModels)];
      const std::size_t back = (author.chance(0.1) ? author.favourite(nights.size()) : 0);
      author.job(time, {author.chance(0.8) ? nights[nights.size() - 1 - back] : tools.pick()}, {500, 5000});
    }
  }
  return author.finish();
}

/// Thirty services, of whose jobs half are for pull requests. Each of those makes an image of its own, here or on
/// another host, which a few tests use within hours, and one in ten again some days later.
Trace pull_requests(std::uint64_t seed) {
  constexpr std::size_t kServices = 30;
  Author author{seed};
  Projects projects{author, kServices, kService};
  ImageLookups tools{author, 40, kToolSize, kHub};
  const std::size_t runtime = author.pulled(400, kOwn);
  for (int day = 0, number = 0; day < kDays; ++day, projects.next_day(), tools.next_day()) {
    for (const Duration time : author.times(day, 80)) {
      const std::size_t service = author.favourite(kServices);
      if (author.chance(0.5)) {
        author.job(time, {projects.build(service), tools.pick()}, kWorkspace);
        continue;
      }
      const std::string name = fmt::format("{}service-{}:pr-{}", kOwn.prefix, service, ++number);
      Positions uses;
      if (author.chance(0.5)) {
        uses = {projects.commit(service, true)};
        uses.push_back(author.image(name, author.layers_of(uses.front()), Restore::rebuild));
      } else {
        uses = {author.image(name, {runtime, author.pulled(author.draw({150, 1500}), kOwn)})};
      }
      author.job(time, uses, kWorkspace);
      for (std::size_t tests = author.below(3); tests > 0; --tests) {
        author.job(time + 1min * std::lround(author.draw({5, 240})), {uses.back(), tools.pick()}, kWorkspace);
      }
      const Duration later = time + 24h * (1 + author.below(3));
      if (author.chance(0.1) && later < kDays * 24h) author.job(later, {uses.back()}, kWorkspace);
    }
  }
  return author.finish();
}

/// Forty services and 150 images. Every four days, half of the ranks of popularity go to others at random.
Trace shifting(std::uint64_t seed) {
  Author author{seed};
  std::array<Positions, 2> ranks{Positions(40), Positions(150)};
  for (Positions& order : ranks) std::iota(order.begin(), order.end(), 0);
  Projects projects{author, ranks[0].size(), kService};
  ImageLookups images{author, ranks[1].size(), {100, 3000}, kOwn};
  const auto pick = [&](const Positions& order) { return order[author.favourite(order.size())]; };
  for (int day = 0; day < kDays; ++day, projects.next_day(), images.next_day()) {
    for (Positions& order : ranks) {
      for (std::size_t swaps = day % 4 == 0 ? order.size() * 35 / 100 : 0; swaps > 0; --swaps) {
        const std::size_t first = author.below(order.size());
        std::swap(order[first], order[author.below(order.size())]);
      }
    }
    for (const Duration time : author.times(day, 150)) {
      const std::size_t used = author.chance(0.3) ? projects.build(pick(ranks[0])) : images.at(pick(ranks[1]));
      author.job(time, {used}, kWorkspace);
    }
  }
  return author.finish();
}

}  // namespace

const std::vector<TraceMaker>& workloads() {
  static const std::vector<TraceMaker> all{{"services", services, {gb(30), gb(60), gb(120)}},
                                           {"models", models, {gb(100), gb(150), gb(250)}},
                                           {"pull-requests", pull_requests, {gb(30), gb(60), gb(120)}},
                                           {"shifting", shifting, {gb(30), gb(60), gb(120)}}};
  return all;
}

}  // namespace headroom::test
