#include "core/jobs/budget.h"

#include <algorithm>

#include "base/text.h"
#include "base/toml.h"

namespace headroom {
namespace {

constexpr std::size_t kRunsCompared = 5;

std::optional<Bytes> usual_peak_of(const Lease& lease, const std::vector<Lease>& jobs) {
  std::vector<Bytes> peaks;
  for (const Lease& other : jobs) {
    const bool whole = other.ended && !other.filled() && other.exit_code.value_or(0) == 0;
    if (other.job == lease.job && other.user == lease.user && other.id < lease.id && whole &&
        peaks.size() < kRunsCompared) {
      peaks.push_back(other.total(&JobDisk::peak).bytes);
    }
  }
  if (peaks.empty()) return std::nullopt;
  std::ranges::sort(peaks);
  return peaks[peaks.size() / 2];
}

std::optional<Bytes> limit_for(const Platform& platform, const std::vector<Budgets::ImageLimit>& limits) {
  std::optional<Bytes> own;
  std::optional<Bytes> general;
  for (const Budgets::ImageLimit& limit : limits) {
    if (!limit.platform) general = limit.size;
    if (limit.platform == platform) own = limit.size;
  }
  return own ? own : general;
}

}  // namespace

Budgets::ImageLimit Budgets::ImageLimit::parse(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) return {std::nullopt, parse_bytes(text)};
  return {Platform::parse(trim(text.substr(0, equals))), parse_bytes(text.substr(equals + 1))};
}

Budgets parse_budgets(std::string_view text, std::string_view file_name) {
  const TomlTable file = TomlTable::parse(text, file_name);
  file.allow_only({"budget"});
  const std::optional<TomlTable> table = file.table("budget");
  if (!table) return {};
  table->allow_only({"peak", "left_behind", "growth", "image_size"});
  Budgets budgets{table->parsed("peak", parse_bytes), table->parsed("left_behind", parse_bytes),
                  table->parsed("growth", parse_size)};
  for (const std::string& limit : table->texts("image_size")) {
    try {
      budgets.image_size.push_back(Budgets::ImageLimit::parse(limit));
    } catch (const Error& error) {
      throw table->error("image_size", error.what(), Hint{error.hint()});
    }
  }
  return budgets;
}

std::optional<Path> find_budget_file(const Path& folder) {
  std::error_code ignored;
  for (Path place = folder;; place = place.parent_path()) {
    if (std::filesystem::exists(place / ".headroom.toml", ignored)) return place / ".headroom.toml";
    if (!place.has_relative_path() || std::filesystem::exists(place / ".git", ignored)) return std::nullopt;
  }
}

bool JobAccount::over() const { return std::ranges::any_of(checks, &Check::over); }

std::vector<Part> JobAccount::largest_layers(std::size_t count) const {
  std::vector<Part> layers;
  for (const ImageSize& image : images) layers.insert(layers.end(), image.layers.begin(), image.layers.end());
  if (layers.empty()) layers = lease.layers;
  std::ranges::stable_sort(layers, std::greater{}, &Part::bytes);
  layers.resize(std::min(layers.size(), count));
  return layers;
}

JobAccount judge(const Lease& lease, const std::vector<Lease>& jobs, std::vector<ImageSize> images,
                 const Budgets& budgets) {
  JobAccount account{lease, usual_peak_of(lease, jobs), std::move(images)};
  const Bytes peak = lease.total(&JobDisk::peak).bytes;
  if (budgets.peak) account.checks.push_back({"peak", {}, peak, *budgets.peak});
  if (budgets.left_behind)
    account.checks.push_back({"left_behind", {}, lease.total(&JobDisk::written).bytes, *budgets.left_behind});
  if (budgets.growth && account.usual_peak) {
    account.checks.push_back({"growth", {}, peak - *account.usual_peak, budgets.growth->of(*account.usual_peak)});
  }
  for (const ImageSize& image : account.images) {
    if (const std::optional<Bytes> limit = limit_for(image.platform, budgets.image_size)) {
      account.checks.push_back({"image_size", image.name + " for " + to_string(image.platform), image.size, *limit});
    }
  }
  return account;
}

}  // namespace headroom
