#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fgpu::doctor {

enum class State : std::uint8_t { ok, skipped, warning, failed };

/// What one named check found.
struct Finding {
  std::string name;
  State state;
  std::string detail;
  /// Only for a warning or a failure.
  std::string fix;
};

using Findings = std::vector<Finding>;

}  // namespace fgpu::doctor
