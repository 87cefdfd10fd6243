#include "tests/support/browser.h"

#include <fmt/core.h>

#include "tests/support/served_agent.h"

namespace headroom::test {

Browser::Browser()
    : address_{free_address()}, driver_{{{"chromedriver", "--port=" + address_.substr(address_.find(':') + 1)}}} {
  const std::vector<std::string> flags{"--headless",
                                       "--disable-gpu",
                                       "--disable-background-networking",
                                       "--window-size=1200,900",
                                       "--no-sandbox",  // A lab runs as root.
                                       "--user-data-dir=" + profile_.path().native()};
  eventually([&] {
    return run_process({{busybox_path(), "wget", "-qO-", "http://" + address_ + "/status"}}).exit_code == 0;
  });
  const Json options = Json::object({{"goog:chromeOptions", Json::object({{"args", flags}})}});
  session_ = "/" + call("", {{"capabilities", Json::object({{"alwaysMatch", options}})}})["sessionId"].string();
}

Json Browser::evaluate(const std::string& expression) const {
  return call("/execute/sync", {{"script", "return " + expression}, {"args", Json::array({})}});
}

std::int64_t Browser::count(const std::string& selector) const {
  return evaluate(fmt::format("document.querySelectorAll('{}').length", selector)).integer();
}

void Browser::press(const std::string& key) const {
  const auto event = [&](const char* type) { return Json::object({{"type", type}, {"value", key}}); };
  const Json keyboard =
      Json::object({{"type", "key"}, {"id", "keyboard"}, {"actions", Json::array({event("keyDown"), event("keyUp")})}});
  call("/actions", {{"actions", Json::array({keyboard})}});
}

void Browser::prefer(const std::string& scheme) const {
  const Json feature = Json::object({{"name", "prefers-color-scheme"}, {"value", scheme}});
  emulate("setEmulatedMedia", {{"features", Json::array({feature})}});
}

void Browser::resize(int width) const {
  emulate("setDeviceMetricsOverride", {{"width", width}, {"height", 800}, {"deviceScaleFactor", 1}, {"mobile", false}});
}

void Browser::emulate(const std::string& command, const Json::Members& parameters) const {
  call("/goog/cdp/execute", {{"cmd", "Emulation." + command}, {"params", Json::object(parameters)}});
}

Json Browser::call(const std::string& path, const Json::Members& body) const {
  const HttpResponse response = send({.method = "POST",
                                      .url = fmt::format("http://{}/session{}{}", address_, session_, path),
                                      .body = Json::object(body).dump(),
                                      .timeout = std::chrono::minutes{2}});
  if (!response.ok()) throw Error{ErrorKind::failed, response.body};
  return Json::parse(response.body, "ChromeDriver's answer")["value"];
}

}  // namespace headroom::test
