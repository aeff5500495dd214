#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "wire/job_generated.h"

namespace fgpu::client {

inline constexpr std::uint64_t kDefaultMaxImagePixels = 256'000'000;

/// What fgpu_configure() sets.
struct Settings {
  std::optional<std::string> dir;
  std::optional<std::string> device;
  std::optional<bool> autostart;
  wire::Priority priority = wire::Priority::web;
  /// 0: the broker's.
  std::uint32_t timeout_ms = 0;
  std::uint32_t connect_timeout_ms = 3000;
  std::uint64_t inherit_bytes = 256 << 20;
  std::uint64_t max_image_pixels = kDefaultMaxImagePixels;

  /// A null value restores the default. Throws, naming the setting, if it is unknown or the value is bad.
  void set(const std::string& name, const char* value);

  /// `device`, else $FORKGPU_DEVICE, else "auto".
  [[nodiscard]] std::string wanted_device() const;
};

}  // namespace fgpu::client
