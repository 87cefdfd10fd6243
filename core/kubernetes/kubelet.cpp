#include "core/kubernetes/kubelet.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/log.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// Its settings change only when it restarts.
constexpr Duration kInterval = 15min;
constexpr Duration kFirstPause = 2s;

/// A percentage, or one of Kubernetes' quantities, in which "500M" is decimal and "500m" is a half.
Amount parse_threshold(const std::string& text) {
  static const std::map<std::string_view, double> kUnits{
      {"", 1},     {"m", 1e-3},    {"k", 1e3},     {"M", 1e6},     {"G", 1e9},     {"T", 1e12},
      {"P", 1e15}, {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}};
  if (text == "100%") return {};  // The kubelet's way to say that there is none.
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (end != text.c_str() && number >= 0) {
    if (std::string_view{end} == "%" && number <= 100) return {.percent = number};
    const auto unit = kUnits.find(end);
    if (unit != kUnits.end() && number * unit->second < 0x1p62)
      return {static_cast<std::uint64_t>(number * unit->second)};
  }
  throw Error{ErrorKind::corrupt, fmt::format("\"{}\" is no threshold of eviction", text)};
}

KubeletSettings::Thresholds thresholds_of(const Json& config, const std::string& filesystem) {
  KubeletSettings::Thresholds thresholds;
  for (const char* sort : {"evictionHard", "evictionSoft"}) {
    for (const auto& [signal, value] : config[sort].members()) {
      if (signal == filesystem + ".available") thresholds.bytes.push_back(parse_threshold(value.string()));
      if (signal == filesystem + ".inodesFree") thresholds.inodes.push_back(parse_threshold(value.string()));
    }
  }
  return thresholds;
}

Space highest_of(const KubeletSettings::Thresholds& thresholds, Space size) {
  Space highest;
  for (const Amount& amount : thresholds.bytes) highest.bytes = std::max(highest.bytes, amount.of(size.bytes));
  for (const Amount& amount : thresholds.inodes) highest.inodes = std::max(highest.inodes, amount.of(size.inodes));
  return smaller_of(highest, size);
}

/// As a URL has it.
std::string address_of(const Json& node) {
  for (const Json& entry : node["status"]["addresses"].elements()) {
    const std::string address = entry["address"].string();
    if (entry["type"].string() == "InternalIP")
      return address.find(':') == std::string::npos ? address : "[" + address + "]";
  }
  return "127.0.0.1";
}

}  // namespace

KubeletSettings KubeletSettings::defaults(bool is_k3s) {
  const auto percent = [](double number) { return std::vector{Amount{.percent = number}}; };
  if (is_k3s) return {{percent(5)}, {percent(5)}, 85};
  return {{percent(10), percent(5)}, {percent(15), percent(5)}, 85};
}

KubeletSettings KubeletSettings::from(const Json& configz) {
  const Json config = configz["kubeletconfig"];
  if (config.is_null()) throw Error{ErrorKind::corrupt, "the answer is no configuration of a kubelet"};
  const Json percent = config["imageGCHighThresholdPercent"];
  return {thresholds_of(config, "nodefs"), thresholds_of(config, "imagefs"),
          percent.is_null() ? 85 : std::clamp<std::int64_t>(percent.integer(), 1, 100), config["podLogsDir"].string()};
}

KubeletLines KubeletSettings::lines(Space size, bool is_node, bool is_images) const {
  KubeletLines found{
      larger_of(is_node ? highest_of(node, size) : Space{}, is_images ? highest_of(images, size) : Space{})};
  // It rounds the free share down, so at 85 it collects with less than 16% free.
  if (is_images && collects_at_percent < 100)
    found.collection = Amount{.percent = static_cast<double>(101 - collects_at_percent)}.of(size.bytes);
  return found;
}

KubeletWatch::KubeletWatch(KubernetesApi api, Path root)
    : api_{std::move(api)}, root_{std::move(root)}, thread_{std::bind_front(&KubeletWatch::run, this)} {}

KubeletWatch::Answer KubeletWatch::answer(Duration limit) {
  std::unique_lock lock{mutex_};
  tried_.wait_for(lock, limit, [&] { return answer_.has_value(); });
  return answer_.value_or(Answer{.problem = "no answer has come yet"});
}

void KubeletWatch::run(const std::stop_token& stop) {
  Answer latest;
  Duration pause{};
  do {
    try {
      latest = {KubeletSettings::from(ask(stop))};
      pause = kInterval;
    } catch (const std::exception& error) {
      log::debug("{}", error.what());
      if (!latest.settings) latest.problem = Error::of(error).describe();
      pause = std::clamp(pause * 2, kFirstPause, kInterval);
    }
    const std::lock_guard lock{mutex_};
    answer_ = latest;
    tried_.notify_all();
  } while (sleep_for(pause, stop));
}

/// The way through the API server needs nodes/proxy, which also allows running commands in any pod. So it is only for
/// an operator who has granted that, as before Kubernetes 1.33 there is no other.
Json KubeletWatch::ask(const std::stop_token& stop) const {
  try {
    return ask_directly(stop);
  } catch (const Error& direct) {
    try {
      return api_.get(api_.node_path() + "/proxy/configz", stop);
    } catch (const Error&) {
      throw Error{direct};
    }
  }
}

Json KubeletWatch::ask_directly(const std::stop_token& stop) const {
  const Json node = api_.get(api_.node_path() + "?resourceVersion=0", stop);
  const std::string address = address_of(node);
  HttpRequest request = api_.request("", stop);
  request.tls.authorities += "\n" + read_file(root_ / "pki/kubelet.crt", mib(1)).value_or("");
  request.connect_to = address;
  const auto ask_as = [&](const std::string& host) {
    request.url = fmt::format("https://{}:{}/configz", host,
                              node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"].integer());
    return Json::parse(KubernetesApi::exchange(request).body, "the kubelet's configuration");
  };
  // A certificate of its own making has only its name, and one from the cluster may have only its addresses.
  try {
    return ask_as(api_.node());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unreachable) throw;
    return ask_as(address);
  }
}

}  // namespace headroom
