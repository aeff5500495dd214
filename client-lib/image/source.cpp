#include "client-lib/image/source.hpp"

#include <array>

#include "client-lib/image/codecs/colour.hpp"
#include "client-lib/image/codecs/exif.hpp"
#include "client-lib/image/plan.hpp"
#include "client-lib/image/steps.hpp"

namespace fgpu::image {
namespace {

/// For EXIF's orientations from 2 to 8.
constexpr std::array kUprightingTurns{
    FGPU_IMAGE_FLIP_LEFT_RIGHT, FGPU_IMAGE_ROTATE_180, FGPU_IMAGE_FLIP_TOP_BOTTOM, FGPU_IMAGE_TRANSPOSE,
    FGPU_IMAGE_ROTATE_270,      FGPU_IMAGE_TRANSVERSE, FGPU_IMAGE_ROTATE_90};

Image open(const std::shared_ptr<SourceFile>& file, std::uint32_t flags) {
  if ((flags & ~(FGPU_IMAGE_IGNORE_ORIENTATION | FGPU_IMAGE_IGNORE_PROFILE | FGPU_IMAGE_BORROW)) != 0) {
    fail(Status::invalid_argument, "{:#x} has a flag that opening an image does not take", flags);
  }
  file->applies_orientation = (flags & FGPU_IMAGE_IGNORE_ORIENTATION) == 0;
  file->applies_profile = (flags & FGPU_IMAGE_IGNORE_PROFILE) == 0;
  file->header = codecs::probe(file->bytes, fgpu_max_image_pixels());
  const codecs::Header& header = file->header;

  Image image{make_node(header.decoded_bytes(), {},
                        [file](Plan& plan, auto) { return add_file_pixels(plan, *file); }),
              {},
              file};
  try {
    image.shape = checked_shape(header.width, header.height, static_cast<int>(header.mode));
  } catch (const Error& error) {
    fail(Status::bad_image, "{}", error.what());
  }
  if (file->applies_profile) {
    if (const codecs::Profile profile = codecs::classify_profile(header); profile.matrix) {
      image = mix_colours(image, *profile.matrix);
    }
  }
  if (file->applies_orientation && header.orientation != 1) {
    image = transpose(image, kUprightingTurns.at(header.orientation - 2));
  }
  return image;
}

}  // namespace

codecs::Metadata SourceFile::metadata_to_keep() const {
  codecs::Metadata kept = header.metadata;
  if (applies_orientation && header.orientation != 1) {
    codecs::reset_orientation(kept);
  }
  if (applies_profile && codecs::classify_profile(header).kind != codecs::ProfileKind::srgb) {
    kept.icc.clear();
  }
  return kept;
}

Image open_borrowed(ByteView file, std::uint32_t flags) {
  const auto source = std::make_shared<SourceFile>();
  source->bytes = file;
  return open(source, flags);
}

Image open_owned(Bytes file, std::uint32_t flags) {
  const auto source = std::make_shared<SourceFile>();
  source->owned = std::move(file);
  source->bytes = source->owned;
  return open(source, flags);
}

Image from_array(const fgpu_array& pixels, const wire::ImageShape& shape) {
  if ((pixels.dtype != FGPU_UINT8 && pixels.dtype != FGPU_BYTES) || pixels.count != bytes_of(shape)) {
    fail(Status::invalid_argument,
         "an image of {} by {} with {} channels needs an array of {} uint8 elements", shape.width(),
         shape.height(), shape.channels(), bytes_of(shape));
  }
  const auto add = [held = HeldArray(pixels, true)](Plan& plan, auto) {
    fgpu_array bytes = held.get();
    bytes.dtype = FGPU_UINT8;
    return bytes.buffer != nullptr ? bytes : plan.upload(bytes);
  };
  return {make_node(pixels.count, {}, add), shape, nullptr};
}

}  // namespace fgpu::image
