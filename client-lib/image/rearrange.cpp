#include "client-lib/image/steps.hpp"
#include "protocol/error.hpp"

namespace fgpu::image {

Image window(const Image& image, std::int32_t left, std::int32_t top, Size size, std::uint32_t fill) {
  const wire::ImageShape shape = checked_shape(size.width, size.height, image.channels());
  if (left == 0 && top == 0 && shape.width() == image.width() && shape.height() == image.height()) {
    return image;
  }
  return step(image,
              wire::RearrangeT{{}, false, false, false, left, top, shape.width(), shape.height(), fill});
}

Image transpose(const Image& image, fgpu_image_turn turn) {
  if (static_cast<unsigned>(turn) > FGPU_IMAGE_TRANSVERSE) {
    fail(Status::invalid_argument, "{} is not a way to transpose an image", static_cast<int>(turn));
  }
  const auto is = [&](auto... turns) { return ((turn == turns) || ...); };
  wire::RearrangeT turned;
  turned.flip_x =
      is(FGPU_IMAGE_FLIP_LEFT_RIGHT, FGPU_IMAGE_ROTATE_90, FGPU_IMAGE_ROTATE_180, FGPU_IMAGE_TRANSVERSE);
  turned.flip_y =
      is(FGPU_IMAGE_FLIP_TOP_BOTTOM, FGPU_IMAGE_ROTATE_180, FGPU_IMAGE_ROTATE_270, FGPU_IMAGE_TRANSVERSE);
  turned.swap_axes =
      is(FGPU_IMAGE_ROTATE_90, FGPU_IMAGE_ROTATE_270, FGPU_IMAGE_TRANSPOSE, FGPU_IMAGE_TRANSVERSE);
  turned.width = turned.swap_axes ? image.height() : image.width();
  turned.height = turned.swap_axes ? image.width() : image.height();
  return step(image, turned);
}

Image composite(const Image& image, const Image& overlay, std::int32_t left, std::int32_t top) {
  wire::CompositeT placed;
  placed.overlay = std::make_unique<wire::ImageShape>(overlay.shape);
  placed.left = left;
  placed.top = top;
  return step(image, std::move(placed), overlay.node);
}

}  // namespace fgpu::image
