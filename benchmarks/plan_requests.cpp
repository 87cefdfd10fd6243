// Measures what `plan` asks of a registry: its time beside the summed delays of a slow one, and how much of a large
// layer it reads to find its length. The large layers are made of pieces of the given tar files.
//
//   plan_requests_benchmark TAR...

#include <fmt/core.h>

#include <random>

#include "benchmarks/timing.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDelay = 50ms;
constexpr int kTargets = 8;
constexpr Bytes kPiece = mib(4);

void time_plan(int bases) {
  FakeRegistry registry{[](const FakeRegistry::Request& /*request*/) {
    sleep_for(kDelay);
    return std::optional<HttpResponse>{};
  }};
  const Project project;
  const char* const platforms = "linux/amd64,linux/arm64,linux/ppc64le";
  std::uint64_t seed = 0;
  Json::Members targets;
  for (int target = 0; target < kTargets; ++target) {
    const std::string base = fmt::format("base{}:1", target % bases);
    std::vector<Image> images;
    for (const Platform& platform : parse_platforms(platforms))
      images.push_back(make_image({noise_layer(kib(300), ++seed), noise_layer(kib(20), ++seed)}, platform));
    const std::string dockerfile =
        fmt::format("FROM {}\nRUN make {}\n", registry.add(base, make_index(images)), target);
    targets.emplace_back(std::to_string(target),
                         Json::object({{"dockerfile-inline", dockerfile}, {"platforms", Json::array({platforms})}}));
  }
  project.write("bake.json", Json::object({{"target", Json::object(targets)}}).dump());
  for (const char* run : {"first", "second"}) {
    const double seconds = seconds_of(project.invocation({"plan", "--bake=bake.json", "--free=1TB"}));
    const std::vector<FakeRegistry::Request> requests = registry.take_requests();
    const double delays = to_seconds(kDelay) * static_cast<double>(requests.size());
    fmt::print("{} targets on {} bases, {} run: {} requests, {} of them GET; {:.2f} s, {:.3f} of the summed delays\n",
               kTargets, bases, run, requests.size(),
               std::ranges::count(requests, "GET", &FakeRegistry::Request::method), seconds, seconds / delays);
  }
}

/// Stretches of real files, of incompressible data such as weights, and a few of zeros, each from 4 MiB to 1/12 of
/// the layer.
std::vector<Stretch> mixture(const std::vector<std::string>& pieces, Bytes length, std::mt19937_64& random) {
  std::vector<Stretch> stretches;
  const std::uint64_t count = length.count / kPiece.count;
  for (std::uint64_t left = count; left > 0; left -= stretches.back().times) {
    const std::uint64_t kind = random() % 20;
    std::string content = kind == 0  ? std::string(kPiece.count, '\0')
                          : kind < 5 ? noise(kPiece, kind)
                                     : pieces[random() % pieces.size()];
    stretches.push_back({std::move(content), std::min(left, 1 + random() % (count / 12))});
  }
  return stretches;
}

void size_layers(const std::vector<std::string>& pieces) {
  constexpr int kLayers = 5;
  std::mt19937_64 random{1};  // Every run measures the same layers.
  for (const double gigabytes : {0.5, 3.0, 5.0, 8.0, 40.0}) {
    int exact = 0;
    double worst_error = 0;
    double most_read = 0;
    for (int layer = 0; layer < kLayers; ++layer) {
      const Bytes length = kPiece * (Bytes{1'000'000'000}.scaled(gigabytes).count / kPiece.count);
      FakeRegistry registry;
      const TestLayer served = registry.serve_layer(long_gzip(mixture(pieces, length, random)), length);
      const Json plan = Project{}.plan({"--free=1TB", "--image", registry.add("large:1", make_image({served}))});
      const Bytes found = plan["builds"].elements().at(0)["bases"].elements().at(0)["unpacked"].bytes();
      exact += found == length ? 1 : 0;
      const double error = found.real() / length.real() - 1;
      if (std::abs(error) > std::abs(worst_error)) worst_error = error;
      most_read = std::max(most_read, registry.blob_bytes_sent().real() / served.blob.descriptor.size.real());
    }
    fmt::print("{:4} GB: {} of {} exact, worst error {:+.1f}%, at most {:.3f}% of a blob read\n", gigabytes, exact,
               kLayers, 100 * worst_error, 100 * most_read);
  }
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  using namespace headroom;
  std::vector<std::string> pieces;
  for (int i = 1; i < argc; ++i) {
    const std::string tar = read_file(argv[i], gib(2)).value_or("");
    for (std::size_t at = 0; at + test::kPiece.count <= tar.size(); at += test::kPiece.count)
      pieces.push_back(tar.substr(at, test::kPiece.count));
  }
  if (pieces.empty()) throw std::runtime_error{"name tar files of 4 MiB or more"};
  test::time_plan(test::kTargets);
  test::time_plan(1);
  test::size_layers(pieces);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
