#include "core/planner/python/index_page.h"

#include <re2/re2.h>

#include <map>

#include "base/http.h"
#include "base/json.h"
#include "base/text.h"

namespace headroom {
namespace {

bool is_set(const Json& value) { return value.is_string() || value.is_object() || value.boolean(); }

std::vector<PackageFile> files_in_json(const Json& page) {
  std::vector<PackageFile> files;
  for (const Json& file : page["files"].elements()) {
    files.push_back({file["url"].string(), file["size"].is_null() ? std::nullopt : std::optional{file["size"].bytes()},
                     file["requires-python"].string(), is_set(file["yanked"]),
                     is_set(file["core-metadata"]) || is_set(file["dist-info-metadata"])});
  }
  return files;
}

std::string unescaped(std::string text) {
  static const RE2 less{"&lt;"};
  static const RE2 greater{"&gt;"};
  static const RE2 ampersand{"&amp;"};
  if (text.find('&') == std::string::npos) return text;
  RE2::GlobalReplace(&text, less, "<");
  RE2::GlobalReplace(&text, greater, ">");
  RE2::GlobalReplace(&text, ampersand, "&");
  return text;
}

std::vector<PackageFile> files_in_html(re2::StringPiece page) {
  static const RE2 anchor{R"((?i)<a\s)", RE2::Latin1};
  static const RE2 attribute{R"re(\s*([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?)re", RE2::Latin1};
  std::vector<PackageFile> files;
  while (RE2::FindAndConsume(&page, anchor)) {
    std::map<std::string, std::string> values;
    std::string name;
    for (std::vector<std::string> forms(3); RE2::Consume(&page, attribute, &name, forms.data(), &forms[1], &forms[2]);)
      values[to_lower(name)] = unescaped(join(forms, ""));
    files.push_back({values["href"], std::nullopt, values["data-requires-python"], values.contains("data-yanked"),
                     values.contains("data-core-metadata") || values.contains("data-dist-info-metadata")});
  }
  return files;
}

}  // namespace

std::vector<PackageFile> read_index_page(const std::string& text, const std::string& url) {
  std::vector<PackageFile> files =
      trim(text).starts_with('{') ? files_in_json(Json::parse(text, "its page")) : files_in_html(text);
  for (PackageFile& file : files) file.location = resolve_url(url, file.location);
  std::erase_if(files, [](const PackageFile& file) { return file.location.empty(); });
  return files;
}

}  // namespace headroom
