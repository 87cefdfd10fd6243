#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tests/support/fake_registry.h"

namespace headroom::test {

/// A wheel that pip can install: one module, one incompressible file of `size`, and METADATA with these requirements.
/// `file_name` is such as "app-1.0-py3-none-any.whl".
std::string make_wheel(const std::string& file_name, Bytes size, const std::vector<std::string>& requirements = {});

/// A Python index on a loopback port.
class FakeIndex {
 public:
  struct Options {
    bool json = false;
    bool metadata_files = false;
    bool ranges = true;
    FakeRegistry::Hook hook;
  };

  explicit FakeIndex(Options options);

  /// "http://127.0.0.1:PORT/simple"
  std::string url() const { return "http://" + server_.host() + "/simple"; }
  /// A page that links to every file.
  std::string folder_url() const { return "http://" + server_.host() + "/files/"; }
  /// `attributes` go into the file's link in HTML.
  void add(const std::string& file_name, Bytes size, const std::vector<std::string>& requirements = {},
           const std::string& attributes = {});

  std::vector<FakeRegistry::Request> take_requests() { return server_.take_requests(); }
  Bytes bytes_sent() const { return {bytes_sent_}; }

 private:
  struct File {
    std::string content;
    std::string metadata;
    std::string attributes;
  };

  HttpResponse page(const std::string& package) const;
  HttpResponse answer(const FakeRegistry::Request& request);

  Options options_;
  std::mutex mutex_;
  std::map<std::string, File> files_;
  std::atomic<std::uint64_t> bytes_sent_{0};
  FakeRegistry server_;
};

}  // namespace headroom::test
