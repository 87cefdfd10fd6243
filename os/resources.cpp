#include "os/resources.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/folder.h"
#include "base/process.h"
#include "base/text.h"

namespace headroom {
namespace {

std::string text_of(const Path& file) {
  try {
    return std::string{trim(read_file(file).value_or(""))};
  } catch (const Error&) {
    return {};
  }
}

std::vector<std::string> sorted_names(const Path& path) {
  try {
    const std::optional<Folder> folder = Folder::open(path);
    std::vector<std::string> names = folder ? folder->names() : std::vector<std::string>{};
    std::ranges::sort(names);
    return names;
  } catch (const Error&) {
    return {};
  }
}

/// The rest of the first line that starts with `key`.
std::string_view field(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(key)) return trim(line.substr(key.size()));
  }
  return {};
}

std::optional<std::uint64_t> first_number(std::string_view text) {
  return parse_unsigned(text.substr(0, text.find(' ')));
}

/// The folders of this process's group for a controller and of all groups above it, in both versions of the
/// hierarchy. In a container only the topmost may exist, and is then the container's own.
std::vector<Path> control_groups(const Path& root, std::string_view controller) {
  std::vector<Path> groups;
  const std::string membership = text_of(root / "proc/self/cgroup");
  for (const std::string_view line : split(membership, '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::vector<std::string_view> controllers = split(line.substr(first + 1, second - first - 1), ',');
    if (!controllers.empty() && std::ranges::count(controllers, controller) == 0) continue;
    groups.push_back(root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller));
    for (const std::string_view name : split(line.substr(second + 1), '/')) groups.push_back(groups.back() / name);
  }
  return groups;
}

struct MemoryFiles {
  std::string_view limit;
  std::string_view usage;
  std::string_view idle_cache;  ///< A line of memory.stat.
};

constexpr std::array<MemoryFiles, 2> kMemoryFiles{{
    {"memory.max", "memory.current", "inactive_file "},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "},
}};

void read_memory(const Path& root, Resources& resources) {
  const std::string host = text_of(root / "proc/meminfo");
  resources.memory = kib(first_number(field(host, "MemTotal:")).value_or(0));
  resources.memory_available = kib(first_number(field(host, "MemAvailable:")).value_or(0));
  for (const Path& group : control_groups(root, "memory")) {
    for (const MemoryFiles& files : kMemoryFiles) {
      const std::optional<std::uint64_t> limit = parse_unsigned(text_of(group / files.limit));
      if (!limit) continue;
      const Bytes usage{parse_unsigned(text_of(group / files.usage)).value_or(0)};
      const Bytes cache{parse_unsigned(field(text_of(group / "memory.stat"), files.idle_cache)).value_or(0)};
      resources.memory = std::min(resources.memory, Bytes{*limit});
      resources.memory_available = std::min(resources.memory_available, Bytes{*limit} - (usage - cache));
    }
  }
}

/// Reads "0-3,8".
std::set<std::uint64_t> cpu_list(std::string_view text) {
  std::set<std::uint64_t> cpus;
  for (const std::string_view range : split(text, ',')) {
    const std::optional<std::uint64_t> first = parse_unsigned(range.substr(0, range.find('-')));
    const std::optional<std::uint64_t> last = parse_unsigned(range.substr(range.find('-') + 1));
    if (!first || !last) continue;
    for (std::uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.insert(cpu);
  }
  return cpus;
}

double read_cpus(const Path& root) {
  std::set<std::uint64_t> usable = cpu_list(text_of(root / "sys/devices/system/cpu/online"));
  const std::set<std::uint64_t> allowed = cpu_list(field(text_of(root / "proc/self/status"), "Cpus_allowed_list:"));
  if (usable.empty()) usable = allowed;
  if (!allowed.empty()) std::erase_if(usable, [&](std::uint64_t cpu) { return !allowed.contains(cpu); });

  double cpus = std::max(1.0, static_cast<double>(usable.size()));
  for (const Path& group : control_groups(root, "cpu")) {
    std::string limit = text_of(group / "cpu.max");
    if (limit.empty()) limit = text_of(group / "cpu.cfs_quota_us") + " " + text_of(group / "cpu.cfs_period_us");
    const std::optional<std::uint64_t> quota = first_number(limit);
    const std::uint64_t period = parse_unsigned(limit.substr(limit.find(' ') + 1)).value_or(0);
    if (quota && period > 0) cpus = std::min(cpus, static_cast<double>(*quota) / static_cast<double>(period));
  }
  return cpus;
}

/// Other vendors' display devices are the consoles of servers and virtual machines.
std::string_view gpu_vendor(std::string_view id) {
  return id == "0x10de" ? "nvidia" : id == "0x1002" ? "amd" : id == "0x8086" ? "intel" : "";
}

std::vector<Gpu> read_gpus(const Path& root) {
  std::vector<Gpu> gpus;
  const Path devices = root / "sys/bus/pci/devices";
  for (const std::string& address : sorted_names(devices)) {
    const Path device = devices / address;
    const std::string kind = text_of(device / "class");
    if (!kind.starts_with("0x03") && !kind.starts_with("0x12")) continue;  // Displays and accelerators.
    const std::string vendor = text_of(device / "vendor");
    const std::string product = text_of(device / "device");
    if (gpu_vendor(vendor).empty() || !product.starts_with("0x")) continue;
    Gpu gpu{.vendor = std::string{gpu_vendor(vendor)}, .model = text_of(device / "product_name")};
    const std::string nvidia = text_of(root / "proc/driver/nvidia/gpus" / address / "information");
    if (gpu.model.empty()) gpu.model = field(nvidia, "Model:");
    if (gpu.model.empty()) gpu.model = fmt::format("{}:{}", vendor.substr(2), product.substr(2));
    if (const auto memory = parse_unsigned(text_of(device / "mem_info_vram_total"))) gpu.memory = Bytes{*memory};
    gpus.push_back(std::move(gpu));
  }
  return gpus;
}

/// What each level of x86-64 adds, from the second on, as /proc/cpuinfo spells it.
constexpr std::array<std::string_view, 3> kAmd64Levels{
    "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3",
    "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave",
    "avx512f avx512bw avx512cd avx512dq avx512vl",
};

/// Many arm64 servers cannot run 32-bit code, and /proc does not say which, so arm64 claims only itself.
std::vector<Platform> read_native(const Path& root, const Platform& machine) {
  std::vector<Platform> native{machine};
  if (machine.architecture != "amd64") return native;
  const std::string processors = text_of(root / "proc/cpuinfo");
  const std::vector<std::string_view> flags = split(field(processors, "flags"), ' ');
  const auto has = [&](std::string_view flag) { return std::ranges::count(flags, flag) > 0; };
  for (std::size_t i = 0; i < kAmd64Levels.size() && std::ranges::all_of(split(kAmd64Levels[i], ' '), has); ++i) {
    native.push_back(Platform::of("linux", "amd64", fmt::format("v{}", i + 2)));
  }
  native.push_back(Platform::of("linux", "386"));
  return native;
}

/// An ELF header's word size, byte order and machine, in the hex digits of a binfmt_misc entry.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kElfPlatforms{{
    {"02013e00", "amd64"},
    {"01010300", "386"},
    {"0201b700", "arm64"},
    {"01012800", "arm/v7,arm/v6"},
    {"02011500", "ppc64le"},
    {"02020016", "s390x"},
    {"0201f300", "riscv64"},
    {"02010800", "mips64le"},
    {"02010201", "loong64"},
}};

std::vector<Platform> platforms_of_entry(std::string_view entry) {
  // Without the F flag the kernel looks for the emulator inside the container.
  if (!entry.starts_with("enabled") || field(entry, "flags:").find('F') == std::string_view::npos) return {};
  const std::string_view magic = field(entry, "magic ");
  if (!magic.starts_with("7f454c46") || magic.size() < 40) return {};
  const std::string header = fmt::format("{}{}", magic.substr(8, 4), magic.substr(36, 4));
  std::vector<Platform> platforms;
  for (const auto& [known, names] : kElfPlatforms) {
    if (known != header) continue;
    for (const std::string_view name : split(names, ',')) {
      platforms.push_back(Platform::parse(fmt::format("linux/{}", name)));
    }
  }
  return platforms;
}

std::vector<Platform> read_emulated(const Path& root, const std::vector<Platform>& native) {
  const Path folder = root / "proc/sys/fs/binfmt_misc";
  if (text_of(folder / "status") != "enabled") return {};
  std::set<Platform> emulated;
  for (const std::string& name : sorted_names(folder)) {
    for (const Platform& platform : platforms_of_entry(text_of(folder / name))) emulated.insert(platform);
  }
  for (const Platform& platform : native) emulated.erase(platform);
  return {emulated.begin(), emulated.end()};
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<std::string> host_labels(const std::vector<std::string>& configured) {
  return configured.empty() ? std::vector{host_name()} : configured;
}

bool has_unlisted_emulator(const Platform& platform) {
  const auto* known = std::ranges::find_if(kElfPlatforms, [&](const auto& entry) {
    return entry.second.substr(0, entry.second.find('/')) == platform.architecture;
  });
  if (known == kElfPlatforms.end() || !text_of("/proc/sys/fs/binfmt_misc/status").empty()) return false;
  // The start of an executable's header, and nothing more. An emulator starts, and gives up on it.
  const auto byte = [&](std::size_t at) {
    return static_cast<char>(*parse_unsigned(known->first.substr(2 * at, 2), 16));
  };
  std::string header{'\x7f', 'E', 'L', 'F', byte(0), byte(1), 1};
  header.resize(20);
  header[byte(1) == 1 ? 16 : 17] = 2;
  header[18] = byte(2);
  header[19] = byte(3);
  try {
    const Fd file{::memfd_create("probe", MFD_CLOEXEC)};
    write_all(file, "a probe for emulators", header);
    run_process(
        {.arguments = {fmt::format("/proc/{}/fd/{}", ::getpid(), file.get())}, .timeout = std::chrono::seconds{5}});
    return true;
  } catch (const Error&) {
    return false;
  }
}

Resources read_resources(const Path& root, const Platform& machine) {
  Resources resources{.cpus = read_cpus(root), .gpus = read_gpus(root), .native = read_native(root, machine)};
  read_memory(root, resources);
  resources.emulated = read_emulated(root, resources.native);
  return resources;
}

}  // namespace headroom
