#include "client-lib/image/api.hpp"
#include "client-lib/image/source.hpp"
#include "client-lib/image/steps.hpp"
#include "protocol/descriptor.hpp"

using namespace fgpu;
using namespace fgpu::image;

namespace {

/// `result` is written last, so it may be where the caller keeps the input's handle.
template <typename Make>
fgpu_status give(fgpu_image** result, Make make) {
  return call([&] {
    not_null(result, "result");
    *result = new fgpu_image{make()};
  });
}

template <typename Step, typename... Arguments>
fgpu_status give_step(fgpu_image** result, Step step, const fgpu_image* input, Arguments... arguments) {
  return give(result, [&] { return step(image_of(input), arguments...); });
}

Centering centering_of(const double* given) {
  return given != nullptr ? Centering{given[0], given[1]} : Centering{0.5, 0.5};
}

}  // namespace

fgpu_status fgpu_image_open(const void* file, size_t size_bytes, uint32_t flags, fgpu_image** image) {
  return give(image, [&] {
    const ByteView bytes(static_cast<const std::uint8_t*>(size_bytes != 0 ? not_null(file, "file") : file),
                         size_bytes);
    return (flags & FGPU_IMAGE_BORROW) != 0 ? open_borrowed(bytes, flags)
                                            : open_owned({bytes.begin(), bytes.end()}, flags);
  });
}

fgpu_status fgpu_image_open_file(const char* path, uint32_t flags, fgpu_image** image) {
  return give(image, [&] { return open_owned(read_file(not_null(path, "path")), flags); });
}

fgpu_status fgpu_image_from_array(const fgpu_array* pixels, const fgpu_image_shape* shape,
                                  fgpu_image** image) {
  return give(image, [&] {
    not_null(shape, "shape");
    return from_array(*not_null(pixels, "pixels"), checked_shape(shape->width, shape->height, shape->mode));
  });
}

fgpu_status fgpu_image_get_shape(const fgpu_image* image, fgpu_image_shape* shape) {
  return call([&] {
    const Image& own = image_of(image);
    *not_null(shape, "shape") = {static_cast<std::int32_t>(own.width()),
                                 static_cast<std::int32_t>(own.height()),
                                 static_cast<fgpu_image_mode>(own.channels())};
  });
}

fgpu_image_format fgpu_image_source_format(const fgpu_image* image) {
  if (image == nullptr || !image->image.file) {
    return FGPU_IMAGE_NO_FORMAT;
  }
  return static_cast<fgpu_image_format>(FGPU_IMAGE_JPEG + static_cast<int>(image->image.file->header.format));
}

void fgpu_image_release(fgpu_image* image) { delete image; }

fgpu_status fgpu_image_resize(const fgpu_image* image, int32_t width, int32_t height,
                              fgpu_image_filter filter, const double* box, fgpu_image** result) {
  return give_step(result, resize, image, Size{width, height}, filter,
                   box != nullptr ? std::optional(Box{box[0], box[1], box[2], box[3]}) : std::nullopt);
}

fgpu_status fgpu_image_thumbnail(const fgpu_image* image, int32_t width, int32_t height,
                                 fgpu_image_filter filter, fgpu_image** result) {
  return give_step(result, thumbnail, image, Size{width, height}, filter);
}

fgpu_status fgpu_image_fit(const fgpu_image* image, int32_t width, int32_t height, fgpu_image_filter filter,
                           double bleed, const double* centering, fgpu_image** result) {
  return give_step(result, fit, image, Size{width, height}, filter, bleed, centering_of(centering));
}

fgpu_status fgpu_image_pad(const fgpu_image* image, int32_t width, int32_t height, fgpu_image_filter filter,
                           const uint8_t* colour, const double* centering, fgpu_image** result) {
  return give(result, [&] {
    std::uint32_t fill = 0;
    for (std::uint32_t channel = 0; colour != nullptr && channel < image_of(image).channels(); ++channel) {
      fill |= std::uint32_t{colour[channel]} << 8 * channel;
    }
    return pad(image_of(image), {width, height}, filter, fill, centering_of(centering));
  });
}

fgpu_status fgpu_image_crop(const fgpu_image* image, int32_t left, int32_t top, int32_t right, int32_t bottom,
                            fgpu_image** result) {
  return give_step(result, window, image, left, top,
                   Size{std::int64_t{right} - left, std::int64_t{bottom} - top}, 0U);
}

fgpu_status fgpu_image_transpose(const fgpu_image* image, fgpu_image_turn turn, fgpu_image** result) {
  return give_step(result, transpose, image, turn);
}

fgpu_status fgpu_image_convert(const fgpu_image* image, fgpu_image_mode mode, fgpu_image** result) {
  return give_step(result, convert, image, mode);
}

fgpu_status fgpu_image_gaussian_blur(const fgpu_image* image, double radius_x, double radius_y,
                                     fgpu_image** result) {
  return give_step(result, gaussian_blur, image, radius_x, radius_y);
}

fgpu_status fgpu_image_unsharp_mask(const fgpu_image* image, double radius, int32_t percent,
                                    int32_t threshold, fgpu_image** result) {
  return give_step(result, unsharp_mask, image, radius, percent, threshold);
}

fgpu_status fgpu_image_convolve(const fgpu_image* image, int32_t width, int32_t height, const double* weights,
                                double scale, double offset, fgpu_image** result) {
  return give(result, [&] {
    return convolve(image_of(image), {width, height}, not_null(weights, "weights"), scale, offset);
  });
}

fgpu_status fgpu_image_point(const fgpu_image* image, const uint8_t* table, size_t size_bytes,
                             fgpu_image** result) {
  return give(result, [&] { return point(image_of(image), {not_null(table, "table"), size_bytes}); });
}

fgpu_status fgpu_image_brightness(const fgpu_image* image, double factor, fgpu_image** result) {
  return give_step(result, brightness, image, factor);
}

fgpu_status fgpu_image_contrast(const fgpu_image* image, double factor, fgpu_image** result) {
  return give_step(result, contrast, image, factor);
}

fgpu_status fgpu_image_saturation(const fgpu_image* image, double factor, fgpu_image** result) {
  return give_step(result, saturation, image, factor);
}

fgpu_status fgpu_image_composite(const fgpu_image* image, const fgpu_image* overlay, int32_t left,
                                 int32_t top, fgpu_image** result) {
  return give(result,
              [&] { return composite(image_of(image), not_null(overlay, "overlay")->image, left, top); });
}

fgpu_status fgpu_image_shift_lab(const fgpu_image* image, double l, double a, double b, fgpu_image** result) {
  return give_step(result, shift_lab, image, l, a, b);
}

fgpu_status fgpu_image_apply(const fgpu_image* image, const fgpu_image_kernel* kernel, fgpu_image** result) {
  return give(result, [&] {
    if (not_null(kernel, "kernel")->argument_count != 0) {
      not_null(kernel->arguments, "arguments");
    }
    return apply_kernel(image_of(image), *kernel);
  });
}
