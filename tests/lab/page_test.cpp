#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Headless Chromium, through ChromeDriver.
class Browser {
 public:
  Browser() {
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

  void open(const std::string& url) const { call("/url", {{"url", url}}); }
  Json evaluate(const std::string& expression) const {
    return call("/execute/sync", {{"script", "return " + expression}, {"args", Json::array({})}});
  }
  std::int64_t count(const std::string& selector) const {
    return evaluate(fmt::format("document.querySelectorAll('{}').length", selector)).integer();
  }
  void prefer(const std::string& scheme) const {
    const Json feature = Json::object({{"name", "prefers-color-scheme"}, {"value", scheme}});
    call("/goog/cdp/execute",
         {{"cmd", "Emulation.setEmulatedMedia"}, {"params", Json::object({{"features", Json::array({feature})}})}});
  }

 private:
  Json call(const std::string& path, const Json::Members& body) const {
    const HttpResponse response = send({.method = "POST",
                                        .url = fmt::format("http://{}/session{}{}", address_, session_, path),
                                        .body = Json::object(body).dump(),
                                        .timeout = std::chrono::minutes{2}});
    if (!response.ok()) throw Error{ErrorKind::failed, response.body};
    return Json::parse(response.body, "ChromeDriver's answer")["value"];
  }

  Scratch profile_;
  const std::string address_ = free_address();
  Process driver_{{{"chromedriver", "--port=" + address_.substr(address_.find(':') + 1)}}};
  std::string session_;
};

TEST(Page, ShowsARealHostInABrowserAndNamesStayText) {
  const std::string address = free_address();
  const std::string hostile = R"("><img src=x onerror=alert(1)><b id=injected>)";
  DockerHost host{{.size = mib(120)}};
  host.headroom.configure(fmt::format("min_age = 0\nballast = 0\n{}{}[http]\nlisten = '{}'\nanonymous_push = true\n",
                                      host.docker.source(), directory_source(host.disk / "work"), address));
  put(host.disk / "work" / (hostile + "gone") / "data", noise(mib(8), 1));
  host.prune(mib(4));
  put(host.disk / "work" / hostile / "data", noise(mib(8), 2));
  for (const char* name : {"one", "two"})
    host.pull(name, {plain_layer("base", 12, mib(1)), plain_layer(name, 6, mib(1))});
  host.headroom.run({"run", "--job", hostile, "--need", "3MiB", "--", "true"});
  const Scratch artifacts;
  const Path file = put(artifacts / "report.html", host.headroom.run({"report", "--format", "html"}).out);
  const RunningAgent agent{host.headroom};

  const Browser browser;
  for (const std::string& url : {"file://" + file.native(), "http://" + address + "/"}) {
    SCOPED_TRACE(url);
    browser.open(url);
    EXPECT_EQ(browser.count("img, script, #injected"), 0);
    EXPECT_EQ(browser.evaluate("performance.getEntriesByType('resource').length").integer(), 0);
    const auto text_of = [&](const char* part) {
      return browser.evaluate(fmt::format("document.querySelector('.{}-part').innerText", part)).string();
    };
    EXPECT_THAT(text_of("disk"), AllOf(HasSubstr("images"), HasSubstr("low watermark"), HasSubstr("Full in")));
    EXPECT_EQ(browser.count("svg .prune"), 1);
    EXPECT_THAT(text_of("jobs"), AllOf(HasSubstr(hostile), HasSubstr("6.0 MiB")));  // 3 on each disk.
    EXPECT_THAT(text_of("removals"), HasSubstr("injected>gone"));
    EXPECT_THAT(text_of("items"), AllOf(HasSubstr("/one:1"), HasSubstr("shared by 2"), Not(HasSubstr("gone"))));
    // The base is 12 MiB of the 32 that items hold.
    EXPECT_NEAR(browser
                    .evaluate("['.map .shared', '.map'].map(s => document.querySelector(s).getBoundingClientRect())"
                              ".map(r => r.width * r.height).reduce((part, all) => part / all)")
                    .number(),
                12.0 / 32, 0.01);
  }
  std::map<std::string, std::int64_t> brightness;
  for (const char* scheme : {"light", "dark"}) {
    browser.prefer(scheme);
    brightness[scheme] =
        browser.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]").integer();
  }
  EXPECT_GT(brightness["light"], 200);
  EXPECT_LT(brightness["dark"], 50);
}

}  // namespace
}  // namespace headroom::test
