#pragma once

#include "client-lib/image/codecs/header.hpp"

namespace fgpu::codecs {

/// 1 to 8. It is 1 if the tag is missing or the EXIF data is damaged.
int exif_orientation(ByteView exif);

/// Makes the orientation 1 in the EXIF and XMP data, for a picture that has been turned upright.
void reset_orientation(Metadata& metadata);

}  // namespace fgpu::codecs
