#include "core/planner/sizes/python_sizes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/planner/sizes/assumptions.h"
#include "os/mounts.h"

namespace headroom {
namespace {

/// The room above an estimate, for other versions than the plan has chosen.
constexpr double kMargin = 1.15;
constexpr Space kSlack{mib(4), 400};
/// Scripts, and the records of the installer.
constexpr Space kPerPackage{kib(16), 4};
/// An answer in a cache, with its folders.
constexpr Space kPerCachedFile{kib(40), 12};
/// Before 3.11, bytecode had no room for caches and positions.
constexpr double kOlderBytecode = 0.75;
constexpr double kCompressedBytecode = 0.31;

/// For the parts of the standard library, and of pip itself, that pip imports.
constexpr Space kBytecodeOfImports{mib(12), 650};

FilesLeft bytecode_of_imports(double share) {
  const Estimate size = Estimate::around(scaled(kBytecodeOfImports, share), 1.4, Evidence::estimated);
  return {"/usr/local/lib", size, size.scaled(kCompressedBytecode)};
}

Space folders_of(const WheelContents& wheel) { return {kib(4) * wheel.folders, wheel.folders}; }

bool is_cached_by_pip(const Install& install, const std::string& url) {
  const auto names_it = [&](const std::string& host) { return url.find(host) < url.find('/', url.find("//") + 2); };
  return url.starts_with("https://") ||
         (url.starts_with("http://") && std::ranges::any_of(install.trusted_hosts, names_it));
}

/// A wheel's figures, summed over an install.
struct Sums {
  Space files;
  Space folders;
  Space bytecode;
  Space downloads;
  Space remote_downloads;
  Space pip_cache;
  Space guessed;

  Sums(const Install& install, const Resolution& resolution) {
    for (const Resolution::Package& package : resolution.packages) {
      const WheelContents& wheel = package.contents;
      files += wheel.files + kPerPackage;
      folders += folders_of(wheel);
      if (install.compiles) bytecode += scaled(wheel.bytecode, install.python.minor < 11 ? kOlderBytecode : 1);
      downloads += Space{wheel.download, 1};
      if (!package.location.starts_with('/')) remote_downloads += Space{wheel.download, 1};
      if (is_cached_by_pip(install, package.location)) pip_cache += Space{wheel.download} + kPerCachedFile;
      if (package.is_guess) guessed += wheel.files;
    }
  }
};

class InstallSizer {
 public:
  InstallSizer(const PythonSteps::Found& found, const Step& step, Bytes base)
      : install_{found.install},
        resolution_{found.resolution},
        step_{step},
        sums_{install_, resolution_},
        is_conditional_{step.commands.at(found.command).is_conditional} {
    const double whole = std::max(sums_.files.bytes.real(), 1.0);
    firm_share_ = 0.8 * (sums_.files.bytes - sums_.guessed.bytes - base).real() / whole;
    margin_ = kMargin + sums_.guessed.bytes.real() / whole;
  }

  StepWrites run() {
    if (install_.only_downloads) {
      add(install_.destination, sums_.downloads, sums_.downloads.bytes);
    } else {
      add(install_.destination, sums_.files + sums_.folders + sums_.bytecode,
          sums_.downloads.bytes + sums_.bytecode.bytes.scaled(kCompressedBytecode));
    }
    writes_.added.front().unpacked.high += kSlack;
    if (install_.compiles_imports) writes_.added.push_back(bytecode_of_imports(1));
    install_.by_uv ? add_uvs_cache() : add_pips_cache();
    if (!resolution_.packages.empty() || resolution_.unknown.empty()) {
      writes_.origins.push_back(fmt::format("{} for Python {}{}", counted(resolution_.packages.size(), "wheel"),
                                            install_.python.version(), is_conditional_ ? ", if that branch runs" : ""));
    }
    add_unknown();
    for (const std::string& package : resolution_.without_wheels) {
      writes_.warnings.push_back(fmt::format(
          "{}: {} has no wheel for Python {} on {}{}, so it must be built from its source", step_.place, package,
          install_.python.version(), to_string(install_.python.platform), install_.python.musl ? " with musl" : ""));
    }
    return std::move(writes_);
  }

 private:
  Estimate estimate(Space size) const {
    if (is_conditional_) return {size, scaled(size, margin_), {}, Evidence::assumed};
    return {size, scaled(size, margin_), scaled(size, firm_share_), Evidence::estimated};
  }

  void add(const Path& place, Space unpacked, Bytes compressed) {
    writes_.added.push_back({place, estimate(unpacked), estimate({compressed})});
  }

  bool has_cache_mount() const {
    return install_.cache &&
           std::ranges::any_of(step_.cache_mounts, [&](const Path& mount) { return lies_in(*install_.cache, mount); });
  }

  /// Whether a later command of the step empties the cache.
  bool drops_cache() const {
    return !install_.cache || std::ranges::any_of(step_.commands, [&](const ShellCommand& command) {
      const auto covers_it = [&](std::string word) {
        if (word.ends_with("/*")) word.pop_back();
        return lies_in(*install_.cache,
                       path_in(command.folder, word.starts_with('~') ? "/root" + word.substr(1) : word));
      };
      const std::vector<std::string> words = installer_words(command);
      return command.program() == "rm" ? std::ranges::any_of(command.words, covers_it)
                                       : words.size() > 2 && words[1] == "cache";
    });
  }

  void add_cache(Space size, Bytes compressed) {
    if (has_cache_mount()) {
      writes_.in_cache_mounts = estimate(size);
    } else if (drops_cache()) {
      writes_.passing += estimate(size);
    } else {
      add(*install_.cache, size, compressed);
    }
  }

  /// pip keeps all its downloads in a temporary folder until it has installed them.
  void add_pips_cache() {
    writes_.passing = estimate(sums_.remote_downloads);
    if (install_.cache) add_cache(sums_.pip_cache, sums_.pip_cache.bytes);
  }

  /// uv unpacks into its cache, and links from there unless that is another filesystem.
  void add_uvs_cache() {
    const bool copies = install_.copies_from_cache || has_cache_mount();
    const Space answers = scaled(kPerCachedFile, static_cast<double>(resolution_.packages.size()));
    add_cache(sums_.folders + answers + (copies ? sums_.files : Space{}), copies ? sums_.downloads.bytes : Bytes{});
  }

  void add_unknown() {
    if (resolution_.unknown.empty()) return;
    const bool knows_some =
        !resolution_.packages.empty() || resolution_.unknown.size() == resolution_.without_wheels.size();
    Estimate size = assumed_size(CommandKind::installs);
    // A few stragglers are seldom a whole install, but one that could not be read may lead to anything.
    if (knows_some && install_.unknown.empty()) {
      const Space most = size.high;
      size = size.scaled(std::min(1.0, 0.1 * static_cast<double>(resolution_.unknown.size())));
      if (resolution_.unknown.size() > resolution_.without_wheels.size()) size.high = most;
    }
    writes_.added.push_back({install_.destination, size, compressed_from(size)});
    const std::size_t more = resolution_.unknown.size() - 1;
    writes_.origins.push_back(fmt::format("a guess, as {}{}", resolution_.unknown.front(),
                                          more > 0 ? fmt::format(" (and {} more)", more) : ""));
  }

  const Install& install_;
  const Resolution& resolution_;
  const Step& step_;
  Sums sums_;
  bool is_conditional_;
  double firm_share_ = 0;
  double margin_ = kMargin;
  StepWrites writes_;
};

}  // namespace

StepWrites writes_of_install(const PythonSteps::Found& found, const Step& step, Bytes base) {
  return InstallSizer{found, step, base}.run();
}

std::optional<StepWrites> writes_of_new_environment(const ShellCommand& command, const Interpreter& python) {
  const std::vector<std::string>& words = command.words;
  const bool by_uv = command.program() == "uv";
  const auto verb = std::ranges::find(words, "venv");
  if (verb == words.end() || !(by_uv || command.program().starts_with("python"))) return std::nullopt;
  const std::vector<std::string> folders = InstallerOptions{}.add_words({verb + 1, words.end()});
  const bool has_pip =
      by_uv ? std::ranges::count(words, "--seed") > 0 : std::ranges::count(words, "--without-pip") == 0;
  // Before 3.12, it gets setuptools too.
  const Space size = !has_pip ? Space{kib(100), 30} : python.minor < 12 ? Space{mib(25), 1700} : Space{mib(13), 1000};
  const Estimate unpacked = Estimate::around(size, 1.4, Evidence::estimated);
  StepWrites writes{
      {{path_in(command.folder, folders.empty() ? ".venv" : folders.front()), unpacked, unpacked.scaled(0.3)}}};
  if (has_pip && !by_uv && compiles_imports(command, python)) writes.added.push_back(bytecode_of_imports(0.5));
  return writes;
}

}  // namespace headroom
