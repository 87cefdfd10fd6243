#include "render/page/page.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/browser.h"
#include "tests/support/inventories.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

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
  Invocation job =
      host.headroom.invocation({"run", "--job", hostile, "--project", hostile, "--need", "3MiB", "--", "true"});
  job.folder = host.disk / "work" / hostile;
  output_of(job);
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
    EXPECT_THAT(text_of("jobs"), AllOf(HasSubstr(hostile), HasSubstr("3.0 MiB")));
    EXPECT_THAT(text_of("removals"), HasSubstr("injected>gone"));
    EXPECT_THAT(browser.evaluate("[...document.querySelectorAll('h2')].slice(0, 3).map(h => h.innerText)").strings(),
                ElementsAre("Who fills the disk?", "What goes next?", "What has headroom saved?"));
    EXPECT_THAT(text_of("who"), AllOf(HasSubstr("one\n12.1 MiB"), HasSubstr(hostile + "\n8.0 MiB")));
    EXPECT_THAT(text_of("what"), AllOf(HasSubstr("/one:1"), Not(HasSubstr("gone"))));
    EXPECT_THAT(text_of("saved"), AllOf(HasSubstr("estimate"), HasSubstr("0 of 1 job waited")));
    EXPECT_THAT(browser.evaluate("[...document.querySelectorAll('.chart .y')].map(y => y.innerText)").strings(),
                ElementsAre("0", "20 MiB", "40 MiB", "60 MiB", "80 MiB", "100 MiB"));

    // The keyboard leads to the first project, and back.
    browser.press(Browser::kTab);
    browser.press(Browser::kEnter);
    EXPECT_THAT(text_of("projects"),
                AllOf(HasSubstr("base of"), HasSubstr("also in"), Not(HasSubstr("Open a project"))));
    EXPECT_NEAR(
        browser
            .evaluate(
                "[':target .map .shared', ':target .map'].map(s => document.querySelector(s).getBoundingClientRect())"
                ".map(r => r.width * r.height).reduce((part, all) => part / all)")
            .number(),
        0.5, 0.01)
        << "its half of the base is as large as its own layer";
    browser.press(Browser::kTab);
    browser.press(Browser::kEnter);
    EXPECT_THAT(text_of("projects"), HasSubstr("Open a project"));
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

/// Of projects and items whose sizes and names differ widely.
std::string page_with(int items) {
  Sketch host;
  for (int i = 1; i <= items; ++i) {
    const std::string project =
        std::array{"acme/web", "acme/machine-learning-platform", "公司/服务器"}.at(i % 3) + std::to_string(i % 31);
    host.image(fmt::format("registry.example.com/{}/{}:{}", project, std::string(i % 40 + 1, 'w'), i),
               {host.layer(Bytes{gib(9).count / i})});
    host.items.back().origin.projects = {project};
  }
  return page_html({.projects = draw_tiles(host, Usage{host}, find_holds(host, {}))}, {});
}

TEST(Page, CutsNoLabelAndFitsAPhoneHoweverManyItemsThereAre) {
  const Browser browser;
  const Scratch folder;
  for (const int items : {10, 10'000}) {
    const std::string html = page_with(items);
    EXPECT_LT(html.size(), mib(2).count);
    const std::string url = "file://" + put(folder / (std::to_string(items) + ".html"), html).native();
    for (const int width : {1200, 360}) {
      browser.resize(width);
      for (const char* part : {"", "#p0", "#p2-1"}) {
        SCOPED_TRACE(fmt::format("{} items, {} pixels, {}", items, width, part));
        browser.open(url + part);
        const Json labels =
            browser.evaluate(R"([...document.querySelectorAll('.label')].filter(l => l.offsetParent).map(label => {
            const text = document.createRange();
            text.selectNodeContents(label);
            const [own, tile] = [text, label.parentNode].map(each => each.getBoundingClientRect());
            return own.right <= tile.right && own.bottom <= tile.bottom ? 'whole' : label.innerText; }))");
        EXPECT_THAT(labels.strings(), AllOf(Not(testing::IsEmpty()), testing::Each("whole")));
        EXPECT_LE(browser.evaluate("document.documentElement.scrollWidth").integer(), width);
      }
    }
  }
}

}  // namespace
}  // namespace headroom::test
