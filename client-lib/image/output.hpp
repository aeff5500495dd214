#pragma once

#include <optional>

#include "client-lib/image/calls.hpp"
#include "client-lib/image/node.hpp"
#include "forkgpu/image.h"

namespace fgpu::image {

/// One thing that a job makes of an image. Making an Output checks all that can be checked so early.
struct Output {
  NodePointer node;
  /// Where the node's bytes go. If unset, they go to shared memory, and `finish` makes the result from them.
  std::optional<HeldArray> destination;
  std::function<Bytes(ByteView)> finish;
};

Output encoded_output(const Image& image, const fgpu_image_encoding& encoding);
Output saved_output(const Image& image, const std::string& path, fgpu_image_encoding encoding);
Output copied_output(const Image& image, const fgpu_array& to);
Output histogram_output(const Image& image);
Output mean_output(const Image& image);

}  // namespace fgpu::image
