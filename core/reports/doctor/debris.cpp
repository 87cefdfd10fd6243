#include "core/sources/debris.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/word_list.h"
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
  return advice(fmt::format("{} ({}, {}).", subject, counted(entries.size(), "piece"), to_string(sum)),
                std::move(lines));
}

/// Go ends the name of a temporary folder with a random number of up to ten digits.
bool is_podmans_temporary_folder(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return name.size() >= stem.size() + 5 &&
         (is_among(stem, "buildah libpod_builder storage") || stem.starts_with("container_images_"));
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
  if (!manual.empty()) findings.push_back(list("This debris can be removed only by a person", std::move(manual)));
  if (!kept.empty())
    findings.push_back(list("This debris may hold data, and goes only as remove_idle says", std::move(kept)));
  if (!prunable.empty()) {
    findings.push_back(list("This debris will go first when room is needed", std::move(prunable)));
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
  const PodmanWork work;
  std::vector<Entry> entries;
  for (const std::string& name : folder->names()) {
    const std::optional<struct stat> status = is_podmans_temporary_folder(name) ? folder->stat(name) : std::nullopt;
    const Layer layer{.root = folder->path(), .path = name};
    if (!status || work.may_have(changed_at(*status), layer)) continue;
    const TimePoint last_sign = last_changed(layer);
    if (!is_quiet(last_sign)) continue;
    entries.push_back({measure({{&layer, &filesystem}}).front().size.bytes,
                       fmt::format("{}, idle for {}; likely cause: a pull, load or build that was killed", layer.key(),
                                   to_string(wall_time() - last_sign)),
                       "rm -rf --one-file-system " + shell_word(layer.key())});
  }
  if (entries.empty()) return {};
  return {list("These temporary files of Podman can be removed only by a person", std::move(entries))};
}

}  // namespace headroom
