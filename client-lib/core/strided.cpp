#include "client-lib/core/strided.hpp"

#include <cstring>

#include "client-lib/core/client.hpp"
#include "protocol/ops/strided.hpp"

namespace fgpu::client {
namespace {

using Access = JobBuilder::Access;

/// The part of the array that the box spans.
Array spanned(const StridedArray& side, const wire::Box& box, std::string_view what) {
  Array array = side.array;
  array.size_bytes = span_bytes(box, side.pitch, what);
  if (array.size_bytes > side.array.size_bytes) {
    fail(Status::invalid_argument, "the box spans {} bytes of {}, which has {}", array.size_bytes, what,
         side.array.size_bytes);
  }
  if (!array.buffer && !the_client().arena.find_array(array.host)) {
    fail(Status::invalid_argument, "{} of a box must be on the device, or from fgpu_shared_alloc()", what);
  }
  return array;
}

wire::Place use_box(JobBuilder& builder, const Array& array, Access access) {
  return array.buffer ? builder.use(array, access) : builder.use_shared(array.host, array.size_bytes, access);
}

}  // namespace

void add_strided_copy(JobDescription& job, const StridedArray& to, const StridedArray& from,
                      const wire::Box& box) {
  to.array.check_writable("the destination");
  if (is_empty(box)) {
    return;
  }
  const Array target = spanned(to, box, "the destination");
  const Array source = spanned(from, box, "the source");
  JobBuilder builder(job);
  const wire::Place read = use_box(builder, source, Access::reads);
  builder.add(CopyStridedCommand{use_box(builder, target, Access::both), read, box, to.pitch, from.pitch});
  builder.keep_if_variable(target);
}

void add_strided_fill(JobDescription& job, const StridedArray& to, const void* value, const wire::Box& box) {
  to.array.check_writable("the destination");
  if (is_empty(box)) {
    return;
  }
  const Array target = spanned(to, box, "the destination");
  const auto pattern_bytes = static_cast<std::uint8_t>(traits(target.dtype).size_bytes);
  const std::uint64_t steps =
      (box.height() > 1 ? to.pitch.row_bytes() : 0) | (box.depth() > 1 ? to.pitch.slice_bytes() : 0);
  if ((target.start() | box.width_bytes() | steps) % pattern_bytes != 0) {
    fail(Status::invalid_argument, "the box's rows do not start and end on {} elements",
         traits(target.dtype).name);
  }
  std::uint64_t pattern = 0;
  std::memcpy(&pattern, value, pattern_bytes);
  JobBuilder builder(job);
  builder.add(
      FillStridedCommand{{use_box(builder, target, Access::both), pattern, pattern_bytes}, box, to.pitch});
  builder.keep_if_variable(target);
}

}  // namespace fgpu::client
