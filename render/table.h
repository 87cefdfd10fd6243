#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace headroom {

/// Aligned columns of text. Cells are made printable.
class Table {
 public:
  enum class Align { left, right };
  struct Column {
    std::string title;
    Align align = Align::left;
  };

  explicit Table(std::vector<Column> columns, std::string indent = {});
  void add(const std::vector<std::string>& cells);
  bool empty() const { return rows_.empty(); }
  /// Without a heading if no column has a title.
  std::string text() const;

 private:
  std::vector<Column> columns_;
  std::string indent_;
  std::vector<std::vector<std::string>> rows_;
};

/// Cuts the middle out of a long description, such as a build step's command.
std::string shortened(const std::string& text);

/// A command's JSON output: the schema's number, then `members`.
std::string json_output(Json::Members members);

}  // namespace headroom
