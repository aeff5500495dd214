#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/clock.hpp"

namespace fgpu::bench {

struct Options {
  double seconds = 0.5;
  int repeat = 3;
  int workers = 16;
  int faults = 10;
  double idle_seconds = 3;
  double timeout_seconds = 30;
  bool no_peers = false;
  std::string device = "auto";
  std::string python = "python3";
  /// A folder of photographs. Empty if none was given.
  std::string photos;
  /// Empty for all cases.
  std::vector<std::string> only;
  /// NAME=VALUE, for the broker.
  std::vector<std::string> settings;

  [[nodiscard]] bool wants(std::string_view case_name) const {
    return only.empty() || std::find(only.begin(), only.end(), case_name) != only.end();
  }
  [[nodiscard]] Clock::duration patience() const { return from_seconds(timeout_seconds); }

  static Clock::duration from_seconds(double seconds) {
    return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
  }
};

}  // namespace fgpu::bench
