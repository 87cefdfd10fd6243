#pragma once

#include <protozero/pbf_reader.hpp>

#include <map>
#include <string_view>
#include <vector>

/// Fields of BuildKit's messages, by number. A malformed message throws `protozero::exception`.
namespace headroom::protobuf {

/// The bytes of each field with this number, which is a text or a message.
inline std::vector<std::string_view> all(std::string_view message, protozero::pbf_tag_type number) {
  std::vector<std::string_view> found;
  for (protozero::pbf_reader reader{message.data(), message.size()};
       reader.next(number, protozero::pbf_wire_type::length_delimited);) {
    const protozero::data_view bytes = reader.get_view();
    found.emplace_back(bytes.data(), bytes.size());
  }
  return found;
}

inline std::string_view one(std::string_view message, protozero::pbf_tag_type number) {
  const std::vector<std::string_view> found = all(message, number);
  return found.empty() ? std::string_view{} : found.back();
}

inline std::uint64_t integer(std::string_view message, protozero::pbf_tag_type number) {
  protozero::pbf_reader reader{message.data(), message.size()};
  return reader.next(number, protozero::pbf_wire_type::varint) ? reader.get_uint64() : 0;
}

/// The fields of a map's entries.
enum MapField { kKey = 1, kValue = 2 };

inline std::map<std::string_view, std::string_view> texts(std::string_view message, protozero::pbf_tag_type number) {
  std::map<std::string_view, std::string_view> found;
  for (const std::string_view entry : all(message, number)) found[one(entry, kKey)] = one(entry, kValue);
  return found;
}

}  // namespace headroom::protobuf
