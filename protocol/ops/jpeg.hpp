#pragma once

#include "protocol/bytes.hpp"
#include "wire/image_generated.h"

namespace fgpu {

/// Throws `bad_image` unless the file is only tables, one baseline frame of this shape, and a scan of all its
/// components. A decoder then has no other header by which to size its output.
void check_bare_jpeg(ByteView file, const wire::ImageShape& shape);

}  // namespace fgpu
