#include "render/requests.h"

#include "render/markup.h"
#include "render/table.h"

namespace headroom {
namespace {

std::vector<std::string> row_of(const StorageRequest& each) {
  return {each.project, std::to_string(each.runs), to_string(each.peak), each.quantity()};
}

}  // namespace

std::string requests_text(const std::vector<StorageRequest>& requests) {
  using Align = Table::Align;
  Table table{{{"PROJECT"}, {"PODS", Align::right}, {"PEAK", Align::right}, {"EPHEMERAL-STORAGE", Align::right}}, "  "};
  for (const StorageRequest& each : requests) table.add(row_of(each));
  return "What each project's pods should request:\n" + table.text();
}

std::string requests_markdown(const std::vector<StorageRequest>& requests) {
  std::vector<std::vector<std::string>> rows{{"Project", "Pods", "Peak", "ephemeral-storage"}};
  for (const StorageRequest& each : requests) rows.push_back(row_of(each));
  return "**What each project's pods should request**\n\n" + markdown_table(rows);
}

std::string with_requests(const std::string& report, const std::vector<StorageRequest>& requests) {
  const Json list = Json::array(requests, [](const StorageRequest& each) {
    return Json::object(
        {{"project", each.project}, {"pods", each.runs}, {"peak", each.peak}, {"ephemeral_storage", each.quantity()}});
  });
  Json::Members members = Json::parse(report, "the report").with("requests", list).members();
  members.erase(members.begin());  // The schema's number.
  return json_output(std::move(members));
}

}  // namespace headroom
