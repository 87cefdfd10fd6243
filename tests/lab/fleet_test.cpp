#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/planning.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// An agent that watches a disk of its own.
struct Member {
  Member(Bytes size, const std::string& label)
      : disk{"ext4", size},
        headroom{fmt::format("min_age = 0\nballast = 0\n{}[agent]\nlabels = ['linux', '{}']\n[http]\nlisten = "
                             "'{}'\nmetrics_listen = '{}'\n",
                             directory_source(disk / "work"), label, free_address(), address)} {
    put(disk / "work/idle/data", std::string(size.count / 2, 'x'));
    disk.used();
    agent.emplace(headroom);
  }

  LoopFilesystem disk;
  const std::string address = free_address();
  Headroom headroom;
  std::optional<RunningAgent> agent;
};

class Prometheus {
 public:
  explicit Prometheus(const std::vector<std::string>& targets)
      : process_{
            {{"prometheus", "--web.listen-address", address_, "--storage.tsdb.path", folder_ / "data", "--config.file",
              put(folder_ / "prometheus.yml", fmt::format("scrape_configs: [{{job_name: headroom, scrape_interval: 4s, "
                                                          "static_configs: [{{targets: {}}}]}}]",
                                                          Json{targets}.dump()))}}} {}

  std::string url() const { return "http://" + address_; }
  HttpResponse query(const std::string& expression) const {
    return fetch(address_, "/api/v1/query?query=" + url_encode(expression));
  }

  /// Waits until `status --fleet` lists so many hosts that are not left out.
  bool comes_to_have(std::ptrdiff_t hosts) const {
    return eventually([&] {
      const ProcessResult listed = Headroom{}.run({"status", "--json", "--fleet", url()});
      return listed.exit_code == 0 &&
             std::ranges::count_if(Json::parse(listed.out, "the fleet")["hosts"].elements(),
                                   [](const Json& host) { return host["left_out"].is_null(); }) == hosts;
    });
  }

 private:
  Scratch folder_;
  const std::string address_ = free_address();
  Process process_;
};

TEST(Fleet, ASplitGoesWhereTheWorstHostOfALabelHasRoom) {
  // Half of each disk is reclaimable, so only with that does the large one hold the large target.
  Member medium{mib(90), "general"};
  Member large{mib(200), "bulk"};
  Member small{mib(32), "bulk"};
  const Prometheus prometheus{{medium.address, large.address, small.address}};
  ASSERT_TRUE(prometheus.comes_to_have(3));

  const LabRegistry registry;
  const Project project;
  for (const auto& [name, size] : {std::pair{"light", 45}, {"heavy", 120}}) {
    const std::string base =
        push(make_image({plain_layer(name, size, mib(1))}), fmt::format("{}/{}:1", registry.host(), name));
    project.write(name, fmt::format("FROM {}\nRUN true\n", base));
  }
  project.write("bake.json", R"({"group": {"default": {"targets": ["light", "heavy"]}},
      "target": {"light": {"context": ".", "dockerfile": "light"}, "heavy": {"context": ".", "dockerfile": "heavy"}}})");
  const std::vector<std::string> asked{"--bake", "bake.json", "--runners", prometheus.url()};

  const Json before = project.plan(asked);
  EXPECT_EQ(before["verdict"].string(), "impossible");
  EXPECT_THAT(reasons_of(before), AllOf(HasSubstr("light for linux/amd64 fits on general,linux"),
                                        HasSubstr("heavy for linux/amd64 does not fit on bulk,linux")));

  small.agent.reset();
  ASSERT_TRUE(prometheus.comes_to_have(2));
  const Json after = project.plan(asked);
  EXPECT_EQ(after["verdict"].string(), "split") << reasons_of(after);
  EXPECT_THAT(jobs_of(after),
              testing::UnorderedElementsAre("light linux/amd64 on general,linux", "heavy linux/amd64 on bulk,linux"));
  EXPECT_THAT(after["warnings"].strings(), ElementsAre(HasSubstr(small.address + " is left out: it is stale")));
  EXPECT_THAT(project.run({"status", "--fleet", prometheus.url()}).out,
              AllOf(HasSubstr("bulk,linux"), HasSubstr("stale"), HasSubstr("2  (no project)")));

  Invocation reserving = large.headroom.invocation({"run", "--need", "60MiB", "--", "sleep", "600"});
  reserving.folder = put(large.disk / "job/.keep", "").parent_path();
  const Process job{reserving};
  EXPECT_TRUE(eventually([&] { return project.plan(asked)["verdict"].string() == "impossible"; }))
      << job.err() << project.run({"status", "--fleet", prometheus.url()}).out;
}

TEST(Fleet, MetricsRulesAndDashboardSuitPrometheus) {
  const Member member{mib(32), "a \"quoted\" \\ label"};
  member.headroom.json({"prune", "--free", "20MiB"});
  std::string metrics;
  EXPECT_TRUE(eventually([&] {
    metrics = fetch(member.address, "/metrics").body;
    return metrics.find("headroom_removed_items_total{kind=\"directory\"} 1\n") != std::string::npos;
  })) << metrics;
  output_of({.arguments = {"promtool", "check", "metrics"}, .input = metrics});
  const Path examples = source_folder() / "examples/monitoring";
  output_of({{"promtool", "check", "config", examples / "prometheus.yml"}});
  output_of({{"promtool", "test", "rules", examples / "alerts_test.yml"}});

  const std::string dashboard = read_file(examples / "dashboard.json").value();
  const std::string both = dashboard + read_file(examples / "alerts.yml").value();
  for (std::size_t at = 0; (at = both.find("headroom_", at)) != std::string::npos; ++at) {
    const std::string name = both.substr(at, both.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at) - at);
    EXPECT_THAT(metrics, HasSubstr("# TYPE " + name + " "));
  }
  const Prometheus prometheus{{member.address}};
  ASSERT_TRUE(prometheus.comes_to_have(1));
  for (const Json& panel : Json::parse(dashboard, "the dashboard")["panels"].elements()) {
    for (const Json& target : panel["targets"].elements()) {
      std::string expression = target["expr"].string();
      for (std::size_t at = 0; (at = expression.find("$instance")) != std::string::npos;)
        expression.replace(at, 9, ".*");
      EXPECT_TRUE(eventually([&] { return prometheus.query(expression).body.find("\"value\"") != std::string::npos; }))
          << expression;
    }
  }
}

}  // namespace
}  // namespace headroom::test
