#pragma once

#include <filesystem>

#include "protocol/bytes.hpp"

namespace fgpu::image {

/// A reader finds the old file or all of the new one, which takes the old one's permissions. A link is
/// followed, even to no file. A pipe, a device or a descriptor's name such as /dev/stdout is just written to.
void replace_file(const std::filesystem::path& path, ByteView contents);

}  // namespace fgpu::image
