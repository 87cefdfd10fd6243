// The inner loops of the cache, on one core, beside SHA-256 of the same bytes. The tar holds the project's own sources.

#include <benchmark/benchmark.h>

#include "store/cache/codec/splitter.h"
#include "tests/support/images.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

const std::string& tar() {
  static const std::string made = [] {
    std::vector<File> files{{"headroom", read_file(program_path()).value()}};
    for (const auto& entry : std::filesystem::recursive_directory_iterator{source_folder() / "core"}) {
      if (entry.is_regular_file())
        files.push_back({entry.path().lexically_relative(source_folder()), read_file(entry).value()});
    }
    return make_tar(files);
  }();
  return made;
}

template <typename Work>
void per_tar(benchmark::State& state, Work work) {
  for ([[maybe_unused]] const auto iteration : state) benchmark::DoNotOptimize(work());
  state.SetBytesProcessed(state.iterations() * std::ssize(tar()));
}

void hash(benchmark::State& state) {
  per_tar(state, [] { return Digest::of(tar()); });
}

void cut_into_pieces(benchmark::State& state) {
  per_tar(state, [] {
    std::vector<cache::Extent> pieces;
    cache::Cutter{}.add(tar(), pieces);
    return pieces.size();
  });
}

void parse_deflate_tokens(benchmark::State& state) {
  const Scratch scratch;
  const cache::File file = cache::File::open(put(scratch / "layer", gzip(tar()))).value();
  per_tar(state, [&] {
    cache::Inflater inflater{file};
    cache::Inflated inflated;
    while (inflater.inflate(inflated, tar().size() * 2, SIZE_MAX)) {
    }
    return inflated.tokens.size();
  });
}

BENCHMARK(hash);
BENCHMARK(cut_into_pieces);
BENCHMARK(parse_deflate_tokens);

}  // namespace
}  // namespace headroom::test

BENCHMARK_MAIN();
