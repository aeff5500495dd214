#pragma once

#include <unistd.h>

#include <ranges>
#include <string>
#include <string_view>

namespace fgpu {

/// A file that marks the folder of the stand-in libcuda.so.1.
inline constexpr std::string_view kStandInMarker = "forkgpu-stand-in";

/// A value of LD_LIBRARY_PATH without such folders.
inline std::string without_stand_in(std::string_view library_path) {
  std::string kept;
  for (const auto part : std::views::split(library_path, ':')) {
    const std::string folder(part.begin(), part.end());
    const std::string marker = (folder.empty() ? "." : folder) + "/" + std::string(kStandInMarker);
    if (::access(marker.c_str(), F_OK) != 0) {
      kept += folder + ":";
    }
  }
  return kept.substr(0, kept.size() - 1);
}

}  // namespace fgpu
