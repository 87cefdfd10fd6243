#include "core/sources/debris.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/inventory/measure.h"
#include "core/inventory/usage.h"
#include "core/reports/doctor/checks.h"
#include "core/sources/podman/debris.h"

namespace headroom {
namespace {

constexpr std::size_t kMostNamed = 50;

struct Entry {
  Bytes size;
  std::string what;
  std::string remedy;
};

Finding list(std::string_view subject, std::vector<Entry> entries) {
  std::ranges::stable_sort(entries, std::greater{}, &Entry::size);
  Bytes sum;
  std::vector<std::string> lines;
  for (const Entry& entry : entries) {
    sum += entry.size;
    if (lines.size() < 2 * kMostNamed)
      lines.insert(lines.end(), {to_string(entry.size) + ": " + entry.what, "  " + entry.remedy});
  }
  if (entries.size() > kMostNamed) lines.push_back(fmt::format("and {} smaller ones", entries.size() - kMostNamed));
  return advice(fmt::format("{} in {} {}.", to_string(sum), counted(entries.size(), "piece"), subject),
                std::move(lines));
}

bool is_podmans_temporary_folder(const std::string& name) {
  return std::ranges::any_of(
      std::array{"buildah[0-9]*", "container_images_*[0-9]", "libpod_builder[0-9]*", "storage[0-9]*"},
      [&](const char* pattern) { return matches_pattern(pattern, name); });
}

}  // namespace

Findings check_debris(const Examination& examination) {
  const Inventory& inventory = examination.inventory;
  const Usage usage{inventory};
  std::vector<Entry> manual;
  std::vector<Entry> kept;
  std::vector<Entry> prunable;
  for (std::size_t i = 0; i < inventory.items.size(); ++i) {
    const Item& item = inventory.items[i];
    if (!item.debris) continue;
    const Bytes own = total(usage.freed_by({&i, 1})).bytes;
    const Bytes shared = usage.held_by(i).bytes - own;
    const std::string what = fmt::format(
        "{}{}, idle for {}; likely cause: {}", item.name(),
        shared > Bytes{} ? fmt::format(" (it also keeps {} of others from coming free)", to_string(shared)) : "",
        to_string(std::max(inventory.time - item.last_used, Duration{})), item.debris->cause);
    const bool needs_a_rule = item.restore != Restore::unneeded && item.hold;
    (item.debris->manual ? manual : needs_a_rule ? kept : prunable).push_back({own, what, item.debris->remedy});
  }
  Findings findings;
  if (!manual.empty()) findings.push_back(list("of debris can be removed only by a person", std::move(manual)));
  if (!kept.empty())
    findings.push_back(list("of debris may hold data, and goes only as remove_idle says", std::move(kept)));
  if (!prunable.empty()) {
    findings.push_back(list("of debris will go first when room is needed", std::move(prunable)));
    findings.back().level = Finding::Level::ok;
  }
  return findings;
}

/// Podman downloads and spools outside its store, and never looks there again.
Findings check_temporary_folders(const Examination& examination) {
  const auto& sources = examination.inventory.sources;
  const auto podman = std::ranges::find_if(sources, [](const Inventory::SourceFacts& source) {
    return source.engine && source.engine->kind == EngineKind::podman;
  });
  const std::optional<Folder> folder = podman == sources.end() ? std::nullopt : Folder::open(podman->engine->scratch);
  if (!folder) return {};
  const Filesystem filesystem = filesystem_at(folder->path());
  std::vector<Entry> entries;
  for (const std::string& name : folder->names()) {
    const std::optional<struct stat> status = is_podmans_temporary_folder(name) ? folder->stat(name) : std::nullopt;
    if (!status || podman_has_run_since(changed_at(*status))) continue;
    const Layer layer{.root = folder->path(), .path = name};
    const TimePoint last_sign = last_changed(layer);
    if (!is_quiet(last_sign)) continue;
    entries.push_back({measure({{&layer, &filesystem}}).front().size.bytes,
                       fmt::format("{}, idle for {}; likely cause: a pull, load or build that was killed", layer.key(),
                                   to_string(wall_time() - last_sign)),
                       "rm -rf --one-file-system " + shell_word(layer.key())});
  }
  if (entries.empty()) return {};
  return {list("of Podman's temporary files can be removed only by a person", std::move(entries))};
}

}  // namespace headroom
