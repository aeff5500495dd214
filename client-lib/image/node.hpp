#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "forkgpu/forkgpu.h"
#include "protocol/bytes.hpp"
#include "protocol/ops/image.hpp"

namespace fgpu::image {

class Plan;
struct Node;
struct SourceFile;

using NodePointer = std::shared_ptr<const Node>;

/// How to get some bytes onto the device, given those of other nodes. Nodes never change, and hold nothing of
/// any link, so threads and forked children share them freely.
struct Node {
  /// Adds the commands to a plan's job, and returns where they leave the bytes.
  using Add = std::function<fgpu_array(Plan& plan, std::span<const fgpu_array> inputs)>;

  std::uint64_t size_bytes;
  std::vector<NodePointer> inputs;
  Add add;
  /// The length of the longest chain that ends here.
  std::uint32_t depth;
};

NodePointer make_node(std::uint64_t size_bytes, std::vector<NodePointer> inputs, Node::Add add);

/// A step's second input, which each job uploads.
NodePointer table_node(std::shared_ptr<const Bytes> table);

template <typename T>
std::shared_ptr<const Bytes> table_of(std::span<const T> values) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(values.data());
  return std::make_shared<const Bytes>(first, first + values.size_bytes());
}

struct Image {
  [[nodiscard]] std::uint32_t width() const { return shape.width(); }
  [[nodiscard]] std::uint32_t height() const { return shape.height(); }
  [[nodiscard]] std::uint32_t channels() const { return shape.channels(); }

  NodePointer node;
  wire::ImageShape shape;
  /// The file at the start of its chain, if any.
  std::shared_ptr<const SourceFile> file;
};

/// Throws if no image can have the shape, or if it passes max_image_pixels.
wire::ImageShape checked_shape(std::int64_t width, std::int64_t height, std::int64_t channels);

/// The rows of an image that a step reads.
struct Rows {
  std::uint32_t first = 0;
  /// 0: all.
  std::uint32_t count = 0;
};

Image add_step(const Image& image, wire::ImageOperationUnion operation, NodePointer second, Rows rows);

/// The image after one operation of image.fbs.
template <typename Operation>
Image step(const Image& image, Operation operation, NodePointer second = nullptr, Rows rows = {}) {
  wire::ImageOperationUnion any;
  any.Set(std::move(operation));
  return add_step(image, std::move(any), std::move(second), rows);
}

}  // namespace fgpu::image
