#include <fmt/core.h>
#include <gmock/gmock.h>

#include "agent/http/server.h"
#include "core/kubernetes/kubelet.h"
#include "core/kubernetes/pod_watch.h"
#include "tests/support/lab.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

std::string pod_at(const std::string& uid, int version) {
  return fmt::format(R"({{"metadata": {{"uid": "{}", "resourceVersion": "{}"}}}})", uid, version);
}

std::string event(const char* type, const std::string& object) {
  return fmt::format("{{\"type\": \"{}\", \"object\": {}}}\n", type, object);
}

std::string list_at(int version, const std::string& items) {
  return fmt::format(R"({{"metadata": {{"resourceVersion": "{}"}}, "items": [{}]}})", version, items);
}

/// Answers "list", "watch VERSION" or a path with what it was given for that, and anything else with a 503.
class FaultyApi : public testing::Test {
 protected:
  FaultyApi() { put(account / "token", "first\n"); }

  KubernetesApi api() const {
    return KubernetesApi::find({"node1", "http://" + server_.address().string(), account.path()}).value();
  }

  void answer(const std::string& question, std::string body, int status = 200) {
    const std::lock_guard lock{mutex_};
    answers_[question] = {.status = status, .body = std::move(body)};
  }

  std::vector<std::string> tokens_for(const std::string& question) {
    const std::lock_guard lock{mutex_};
    return tokens_[question];
  }

  Scratch account;
  std::mutex stall;  ///< Nothing is answered while it is held.

 private:
  http::Answer handle(const http::Request& request) {
    const std::scoped_lock lock{stall, mutex_};
    std::string question = request.path;
    if (request.parameter("fieldSelector") == "spec.nodeName=node1")
      question = request.parameter("watch") ? "watch " + request.parameter("resourceVersion").value_or("") : "list";
    tokens_[question].push_back(request.header("authorization"));
    return answers_.contains(question) ? answers_.at(question) : http::plain_text(503, "away");
  }

  std::mutex mutex_;
  std::map<std::string, http::Response> answers_;
  std::map<std::string, std::vector<std::string>> tokens_;
  http::Server server_{{.port = 0}, {}, std::bind_front(&FaultyApi::handle, this)};
};

TEST_F(FaultyApi, ABrokenWatchKeepsItsPodsAndTakesUpWithoutAList) {
  answer("list", list_at(1, pod_at("a", 1)));
  answer("watch 1",
         event("ADDED", pod_at("b", 2)) + event("DELETED", pod_at("a", 3)) + event("BOOKMARK", pod_at("", 4)));
  const PodWatch watch{api()};
  ASSERT_TRUE(eventually([&] { return watch.pods()->problem.has_value(); }));
  EXPECT_THAT(*watch.pods()->problem, HasSubstr("503"));
  EXPECT_THAT(watch.pods()->by_uid, ElementsAre(Key("b")));
  EXPECT_THAT(watch.pods()->deleted, ElementsAre("a"));

  put(account / "token", "second");
  answer("watch 4", event("ADDED", pod_at("c", 5)));
  ASSERT_TRUE(eventually([&] { return watch.pods()->by_uid.contains("c"); }));
  EXPECT_EQ(tokens_for("watch 4").back(), "Bearer second");
  EXPECT_THAT(tokens_for("list"), ElementsAre("Bearer first"));
}

TEST_F(FaultyApi, AWatchThatCameTooLateIsFollowedByAList) {
  answer("list", list_at(1, pod_at("a", 1)));
  const PodWatch watch{api()};
  ASSERT_TRUE(watch.first(90s)->listed);
  answer("list", list_at(9, pod_at("b", 9)));
  answer("watch 1", event("ERROR", R"({"kind": "Status", "code": 410, "status": "Failure"})"));
  ASSERT_TRUE(eventually([&] { return watch.pods()->by_uid.contains("b"); }));
  EXPECT_THAT(watch.pods()->by_uid, ElementsAre(Key("b")));
  EXPECT_THAT(watch.pods()->deleted, ElementsAre("a"));
}

TEST_F(FaultyApi, NoDeletedPodIsForgottenBeforeAList) {
  answer("list", list_at(1, ""));
  const PodWatch watch{api()};
  const std::optional<TimePoint> first_list = watch.first(90s)->listed;
  answer("list", "", 503);
  std::string events;
  for (int pod = 0; pod < 600; ++pod) events += event("DELETED", pod_at(std::to_string(pod), 2));
  answer("watch 1", events);
  ASSERT_TRUE(eventually([&] { return tokens_for("list").size() > 1; }));
  EXPECT_THAT(watch.pods()->deleted, testing::Contains("0"));
  answer("list", list_at(3, ""));
  ASSERT_TRUE(eventually([&] { return watch.pods()->listed > first_list; }));
  EXPECT_LT(watch.pods()->deleted.size(), 300U);
}

TEST_F(FaultyApi, NeitherARefusalNorNonsenseIsAnEmptyNode) {
  for (const auto& [status, body, said] : {std::tuple{403, R"({"message": "may not list"})", "may not list"},
                                           {200, "{}", "no list of pods"},
                                           {200, "<html>", "the answer from"}}) {
    answer("list", body, status);
    const std::shared_ptr<const NodePods> pods = PodWatch{api()}.first(90s);
    EXPECT_FALSE(pods->listed);
    EXPECT_THAT(pods->problem.value_or(""), HasSubstr(said));
  }
}

TEST_F(FaultyApi, AServerThatHangsHoldsNobodyUp) {
  const std::lock_guard stalled{stall};
  const PodWatch watch{api()};
  EXPECT_FALSE(watch.first(50ms)->listed);
  EXPECT_FALSE(KubeletWatch(api(), account.path()).answer(50ms).settings);
}

TEST_F(FaultyApi, TheKubeletIsAskedThroughTheServerIfThatAloneIsAllowed) {
  answer("/api/v1/nodes/node1", R"({"message": "may not get nodes"})", 403);
  KubeletWatch kubelet{api(), account.path()};
  EXPECT_THAT(kubelet.answer(90s).problem, HasSubstr("may not get nodes"));
  answer("/api/v1/nodes/node1/proxy/configz", R"({"kubeletconfig": {"imageGCHighThresholdPercent": 70}})");
  ASSERT_TRUE(eventually([&] { return kubelet.answer().settings.has_value(); }));
  EXPECT_EQ(kubelet.answer().settings->collects_at_percent, 70);
}

}  // namespace
}  // namespace headroom::test
