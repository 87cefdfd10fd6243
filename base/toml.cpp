#include "base/toml.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace headroom {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

/// Names the causes that an editor does not show.
Hint remedy_for_line(std::string_view text, std::size_t number) {
  for (; number > 1; --number) text.remove_prefix(text.find('\n') + 1);
  const std::string_view line = text.substr(0, text.find('\n'));
  if (line.find('\r') != std::string_view::npos) return {"its lines end in CR alone; save it with LF or CRLF"};
  if (line.find("\u00a0") != std::string_view::npos) return {"the line has a no-break space; type its spaces again"};
  return {"save it as UTF-8, and put sizes, times and paths in straight quotes, like low = \"15%\""};
}

/// The parser makes a table of each part of a key, and walks through them on the stack.
void refuse_deep_keys(const std::string& text, std::string_view file_name) {
  static const RE2 deep_key{R"((?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){64})", RE2::Latin1};
  re2::StringPiece rest{text};
  if (!RE2::FindAndConsume(&rest, deep_key)) return;
  throw Error{ErrorKind::usage,
              fmt::format("{}:{}: a key has more parts than the limit of 64", file_name,
                          1 + std::count(text.data(), rest.data(), '\n')),
              Hint{"check that it is the right file"}};
}

/// A path or a pattern would silently end at a NUL, and so name more than was meant.
std::string checked(const std::string& value, const TomlTable& table, std::string_view key) {
  if (value.find('\0') != std::string::npos) throw table.error(key, "has a NUL character", Hint{"take it out"});
  return value;
}

}  // namespace

struct TomlTable::Node {
  std::shared_ptr<const toml::table> document;
  const toml::table* table;
  std::string file_name;

  TomlTable child(const toml::table* inner) const {
    return TomlTable{std::make_shared<Node>(Node{document, inner, file_name})};
  }
};

TomlTable TomlTable::parse(std::string_view text, std::string_view file_name) {
  const std::string normal = normalize_text(text);
  refuse_deep_keys(normal, file_name);
  try {
    const auto document = std::make_shared<const toml::table>(toml::parse(normal));
    return TomlTable{std::make_shared<Node>(Node{document, document.get(), std::string{file_name}})};
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    throw Error{ErrorKind::usage, fmt::format("{}:{}: not valid TOML ({})", file_name, line, error.description()),
                remedy_for_line(normal, line)};
  }
}

Error TomlTable::error(std::string_view key, std::string_view cause, Hint hint) const {
  const toml::node* value = node_->table->get(key);
  const auto line = (value != nullptr ? value->source() : node_->table->source()).begin.line;
  return Error{ErrorKind::usage, fmt::format("{}:{}: {}: {}", node_->file_name, line, key, cause), std::move(hint)};
}

void TomlTable::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& entry : *node_->table) {
    const std::string_view key = entry.first.str();
    if (std::ranges::count(keys, key) > 0) continue;
    const auto distance = [&](std::string_view known) { return edit_distance(to_lower(key), known); };
    const auto nearest = std::ranges::min_element(keys, {}, distance);
    throw error(key, "unknown key",
                Hint{nearest != keys.end() && distance(*nearest) <= 2
                         ? fmt::format("did you mean {}?", *nearest)
                         : fmt::format("the keys here are {}", fmt::join(keys, ", "))});
  }
}

std::vector<std::string> TomlTable::keys() const {
  std::vector<std::string> all;
  for (const auto& entry : *node_->table) all.emplace_back(entry.first.str());
  return all;
}

bool TomlTable::has(std::string_view key) const { return node_->table->contains(key); }

std::optional<bool> TomlTable::boolean(std::string_view key) const {
  const toml::node* value = node_->table->get(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_boolean()) throw error(key, "not true or false", Hint{"write one of the two, without quotes"});
  return value->as_boolean()->get();
}

std::optional<std::string> TomlTable::text(std::string_view key) const {
  const toml::node* value = node_->table->get(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_integer()) return std::to_string(value->as_integer()->get());
  if (value->is_floating_point()) return fmt::format("{}", value->as_floating_point()->get());
  if (!value->is_string()) throw error(key, "not a string", Hint{"write one value, in quotes"});
  return checked(value->as_string()->get(), *this, key);
}

std::vector<std::string> TomlTable::texts(std::string_view key) const {
  const toml::node* value = node_->table->get(key);
  if (value == nullptr) return {};
  if (!value->is_array()) return {text(key).value_or("")};
  std::vector<std::string> all;
  for (const toml::node& element : *value->as_array()) {
    if (!element.is_string()) throw error(key, "not a list of strings", Hint{"put each value in quotes"});
    all.push_back(checked(element.as_string()->get(), *this, key));
  }
  return all;
}

std::optional<TomlTable> TomlTable::table(std::string_view key) const {
  const toml::node* value = node_->table->get(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_table()) throw error(key, "not a table", Hint{fmt::format("start it with the line [{}]", key)});
  return node_->child(value->as_table());
}

std::vector<TomlTable> TomlTable::tables(std::string_view key) const {
  const toml::node* value = node_->table->get(key);
  if (value == nullptr || (value->is_array() && value->as_array()->empty())) return {};
  if (!value->is_array_of_tables()) {
    throw error(key, "not a list of tables", Hint{fmt::format("start each entry with the line [[{}]]", key)});
  }
  std::vector<TomlTable> all;
  for (const toml::node& element : *value->as_array()) all.push_back(node_->child(element.as_table()));
  return all;
}

}  // namespace headroom
