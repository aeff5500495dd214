#include "client-lib/image/node.hpp"

#include <algorithm>

#include "client-lib/image/plan.hpp"
#include "protocol/message.hpp"

namespace fgpu::image {
namespace {

/// Chains are walked and destroyed by recursion, and a longer one would hardly fit the ring.
constexpr std::uint32_t kMaxDepth = 500;

}  // namespace

NodePointer make_node(std::uint64_t size_bytes, std::vector<NodePointer> inputs, Node::Add add) {
  std::uint32_t depth = 0;
  for (const NodePointer& input : inputs) {
    depth = std::max(depth, input->depth + 1);
  }
  if (depth > kMaxDepth) {
    fail(Status::invalid_argument,
         "a pipeline has at most {} device operations in a row; copy the image to a device array, and go on "
         "from that",
         kMaxDepth);
  }
  return std::make_shared<const Node>(Node{size_bytes, std::move(inputs), std::move(add), depth});
}

NodePointer table_node(std::shared_ptr<const Bytes> table) {
  const std::uint64_t size_bytes = table->size();
  return make_node(size_bytes, {},
                   [table = std::move(table)](Plan& plan, auto) { return plan.upload(table); });
}

wire::ImageShape checked_shape(std::int64_t width, std::int64_t height, std::int64_t channels) {
  check_image_shape(width, height, channels);
  if (static_cast<std::uint64_t>(width * height) > fgpu_max_image_pixels()) {
    fail(Status::invalid_argument, "an image of {} by {} has more pixels than max_image_pixels ({})", width,
         height, fgpu_max_image_pixels());
  }
  return {static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(height),
          static_cast<std::uint32_t>(channels)};
}

Image add_step(const Image& image, wire::ImageOperationUnion operation, NodePointer second, Rows rows) {
  wire::ImageStepT described;
  described.input = std::make_unique<wire::ImageShape>(
      image.width(), rows.count != 0 ? rows.count : image.height(), image.channels());
  described.operation = std::move(operation);
  Bytes encoded = encode(described);
  const ImageOperands operands = image_operands(*flatbuffers::GetRoot<wire::ImageStep>(encoded.data()));
  checked_shape(operands.result.width(), operands.result.height(), operands.result.channels());

  std::vector<NodePointer> inputs{image.node};
  if (second) {
    inputs.push_back(std::move(second));
  }
  const std::uint64_t skipped_bytes = std::uint64_t{rows.first} * image.width() * image.channels();
  auto add = [encoded = std::move(encoded), operands, skipped_bytes](Plan& plan,
                                                                     std::span<const fgpu_array> given) {
    fgpu_array from = given[0];
    from.offset_bytes += skipped_bytes;
    from.count = operands.from.size_bytes;
    const fgpu_array to = plan.scratch(operands.to.size_bytes);
    check_call(fgpu_job_image_step(plan.job(), encoded.data(), encoded.size(), &to, &from,
                                   given.size() > 1 ? &given[1] : nullptr));
    return to;
  };
  return {make_node(operands.to.size_bytes, std::move(inputs), std::move(add)), operands.result, image.file};
}

}  // namespace fgpu::image
