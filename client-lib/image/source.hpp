#pragma once

#include "client-lib/image/codecs/decode.hpp"
#include "client-lib/image/node.hpp"

namespace fgpu::image {

struct SourceFile {
  /// Empty if the caller's bytes are borrowed.
  Bytes owned;
  ByteView bytes;
  codecs::Header header;
  bool applies_orientation = true;
  bool applies_profile = true;

  /// What decoding is to do about the profile. A matrix profile is a step on the device.
  [[nodiscard]] codecs::Colour colour() const {
    return applies_profile ? codecs::Colour::leave_matrix : codecs::Colour::as_stored;
  }

  /// The file's metadata, as far as it is still true of the pixels.
  [[nodiscard]] codecs::Metadata metadata_to_keep() const;
};

/// Reads the header. `flags` are those of fgpu_image_open().
Image open_borrowed(ByteView file, std::uint32_t flags);
Image open_owned(Bytes file, std::uint32_t flags);

Image from_array(const fgpu_array& pixels, const wire::ImageShape& shape);

/// Gets the file's pixels onto the device, as they are stored.
fgpu_array add_file_pixels(Plan& plan, const SourceFile& file);

}  // namespace fgpu::image
