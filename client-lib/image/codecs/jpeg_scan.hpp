#pragma once

#include "protocol/bytes.hpp"

namespace fgpu::codecs {

/// Whether a file made of JpegLayout::bare_ranges codes every block, by the letter of the standard and with
/// no bits to spare. It follows the Huffman codes and keeps no coefficient, so it is several times as quick
/// as decoding.
///
/// A GPU's hardware decoder reports no damage. It stops, and the rest of its output is then an earlier
/// picture, so nobody may see what it makes of any other file.
bool has_whole_scan(ByteView bare_file);

}  // namespace fgpu::codecs
