#include "client-lib/image/calls.hpp"

#include <algorithm>

#include "protocol/bytes.hpp"
#include "protocol/dtype.hpp"
#include "protocol/range.hpp"

namespace fgpu::image {

HeldArray::HeldArray(const fgpu_array& array, bool copies_host) : array_(array) {
  const auto dtype = static_cast<Dtype>(std::min<unsigned>(array.dtype, UINT8_MAX));
  const std::uint64_t size_bytes = checked_size(array.count, traits(dtype).size_bytes);
  if (array.buffer != nullptr) {
    if (!Range{array.offset_bytes, size_bytes}.fits(fgpu_buffer_size(array.buffer))) {
      fail(Status::invalid_argument, "{} bytes from offset {} do not fit a buffer of {} bytes", size_bytes,
           array.offset_bytes, fgpu_buffer_size(array.buffer));
    }
    check_call(fgpu_buffer_share(array.buffer, &array_.buffer));
    memory_ = std::shared_ptr<fgpu_buffer>(array_.buffer, fgpu_buffer_release);
  } else if ((array.host == nullptr && size_bytes != 0) || array.offset_bytes != 0) {
    fail(Status::invalid_argument, "a host array needs memory, and its offset belongs in its pointer");
  } else if (copies_host) {
    const auto* first = static_cast<const std::uint8_t*>(array.host);
    const auto copy = std::make_shared<Bytes>(first, first + size_bytes);
    array_.host = copy->data();
    memory_ = copy;
  }
}

}  // namespace fgpu::image
