#pragma once

#include <filesystem>

#include "protocol/bytes.hpp"

namespace fgpu::image {

/// A reader finds the old file or all of the new one, which takes the old one's permissions. A link is
/// followed, and a pipe or a device is just written to.
void replace_file(const std::filesystem::path& path, ByteView contents);

}  // namespace fgpu::image
