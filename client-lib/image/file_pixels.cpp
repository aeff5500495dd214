#include "client-lib/image/plan.hpp"
#include "client-lib/image/source.hpp"

namespace fgpu::image {

fgpu_array add_file_pixels(Plan& plan, const SourceFile& file) {
  SharedBytes pixels(file.header.decoded_bytes());
  codecs::decode(file.bytes, file.header, pixels.bytes(), file.colour());
  return plan.upload(std::move(pixels));
}

}  // namespace fgpu::image
