#pragma once

#include <string>

#include "base/json.h"
#include "base/process.h"
#include "tests/support/scratch.h"

namespace headroom::test {

/// Headless Chromium, through ChromeDriver.
class Browser {
 public:
  static constexpr const char* kTab = "\ue004";
  static constexpr const char* kEnter = "\ue007";

  Browser();

  void open(const std::string& url) const { call("/url", {{"url", url}}); }
  Json evaluate(const std::string& expression) const;
  std::int64_t count(const std::string& selector) const;
  void press(const std::string& key) const;
  /// "light" or "dark"
  void prefer(const std::string& scheme) const;
  void resize(int width) const;

 private:
  Json call(const std::string& path, const Json::Members& body) const;
  void emulate(const std::string& command, const Json::Members& parameters) const;

  Scratch profile_;
  const std::string address_;
  Process driver_;
  std::string session_;
};

}  // namespace headroom::test
