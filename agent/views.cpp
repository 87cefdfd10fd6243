#include "agent/views.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "render/metrics.h"
#include "render/page/page.h"

namespace headroom {
namespace {

http::Response page(Monitor& monitor) {
  const std::optional<Overview> overview = monitor.overview();
  if (!overview) return http::plain_text(503, "the first scan has not ended yet").with("Refresh", "2");
  return {200,
          {{"Content-Type", "text/html; charset=utf-8"},
           {"Content-Security-Policy", fmt::format("{}; frame-ancestors 'none'", kPagePolicy)},
           {"X-Content-Type-Options", "nosniff"},
           {"Cache-Control", "no-store"},
           {"Refresh", "60"}},
          page_html(*overview, monitor.benefit(*overview))};
}

http::Response metrics(Monitor& monitor) {
  return {200,
          {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
          metrics_text(monitor.overview(), {!monitor.trouble(), monitor.has_room(), monitor.dry_run()})};
}

http::Response health(Monitor& monitor) {
  const std::optional<std::string> trouble = monitor.trouble();
  return http::plain_text(trouble ? 503 : 200, trouble.value_or("ok"));
}

}  // namespace

http::Response answer_view(const http::Request& request, Monitor& monitor, bool with_page) {
  http::Response (*view)(Monitor&) = nullptr;
  if (request.path == "/metrics") view = metrics;
  if (request.path == "/healthz") view = health;
  if (request.path == "/" && with_page) view = page;
  if (view == nullptr) {
    return http::plain_text(404, with_page
                                     ? "there is nothing here; try /, /metrics, /healthz or the registry under /v2/"
                                     : "this port has only /metrics and /healthz");
  }
  return request.is_read() ? view(monitor) : http::plain_text(405, "this can only be read").with("Allow", "GET, HEAD");
}

bool is_own_host(std::string_view header, const HttpConfig& config) {
  // Any port will do, as tunnels and proxies change it.
  const std::size_t colon = header.ends_with(']') ? std::string_view::npos : header.rfind(':');
  const std::string name = to_lower(header.substr(0, colon));
  if (name == to_lower(host_name()) || std::ranges::count(config.hosts, name) > 0) return true;
  try {
    return !name.empty() && (ListenAddress::parse(name + ":0").is_loopback() || !config.listen.is_loopback());
  } catch (const Error&) {
    return false;  // It is a name, and no address.
  }
}

}  // namespace headroom
