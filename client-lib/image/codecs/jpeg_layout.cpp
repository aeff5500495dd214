#include "client-lib/image/codecs/jpeg_layout.hpp"

#include <algorithm>
#include <bitset>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/formats.hpp"
#include "client-lib/image/codecs/jpeg_segments.hpp"

namespace fgpu::codecs {
namespace {

using jpeg::fail_damaged;
using jpeg::Segment;

/// Each scan costs a pass over the picture, however few its bytes. Encoders write about ten.
constexpr int kMaxScans = 100;

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t step) {
  return (value + step - 1) / step;
}

/// Whether the codes fit their lengths, with the code of all ones left unused.
bool is_prefix_code(ByteView counts) {
  std::uint32_t used = 0;
  for (const std::uint8_t count : counts) {
    used = 2 * used + count;
  }
  return used > 0 && used < 1U << 16;
}

/// Sure damage is thrown. Whatever is only unusual clears `plain_`, so that libjpeg judges the file on every
/// device, and a hardware decoder never sees it.
class Walk {
 public:
  explicit Walk(ByteView file) : file_(file) {}

  JpegLayout run() {
    keep({0, 2});
    Segment segment = jpeg::read_segment(file_, 2);
    for (; segment.marker != jpeg::kImageEnd; segment = jpeg::read_segment(file_, take(segment))) {
      plain_ &= scans_ == 0;
      check_not_within_scan(segment);
    }
    check_not_within_scan(segment);
    if (scans_ == 0 || scanned_.count() != frame_.count) {
      fail_damaged("it ends before each channel has its image data", segment.range.start);
    }
    keep(segment.range);
    return finish(segment.end());
  }

 private:
  /// Damage that looks like a marker ends a scan early, and the rest of the scan then follows that "segment".
  void check_not_within_scan(const Segment& segment) const {
    if (scans_ > 0 && segment.follows_stray_bytes) {
      fail_damaged("a stray marker in its image data", scan_end_);
    }
  }

  /// Returns where the next segment is due.
  std::size_t take(const Segment& segment) {
    if (jpeg::is_metadata(segment.marker)) {
      // Adobe's last byte says how the channels are transformed, and 1 is YCbCr.
      if (segment.marker == jpeg::kApp0 + 14 && starts_with(segment.payload, "Adobe") &&
          segment.payload.size() >= 12) {
        says_not_ycbcr_ |= segment.payload[11] != 1;
      }
      return segment.end();
    }
    keep(segment.range);
    if (segment.marker == jpeg::kScan) {
      return take_scan(segment);
    }
    if (jpeg::is_frame(segment.marker)) {
      if (frame_.count != 0) {
        fail_damaged("it has a second frame header", segment.range.start);
      }
      frame_ = jpeg::read_frame(segment);
    } else if (segment.marker == jpeg::kHuffmanTables) {
      take_huffman_tables(segment);
    } else if (segment.marker == jpeg::kQuantTables) {
      take_quant_tables(segment);
    } else if (segment.marker == jpeg::kRestartInterval) {
      if (segment.payload.size() != 2) {
        fail_damaged("its restart interval has the wrong length", segment.range.start);
      }
      restart_interval_ = big_endian(segment.payload, 0, 2);
    } else {
      plain_ = false;
    }
    return segment.end();
  }

  void take_huffman_tables(const Segment& segment) {
    for (ByteView rest = segment.payload; !rest.empty();) {
      std::size_t symbols = 0;
      for (std::size_t index = 1; index <= 16 && index < rest.size(); ++index) {
        symbols += rest[index];
      }
      if ((rest[0] & ~0x13) != 0 || symbols > 256 || rest.size() < 17 + symbols) {
        fail_damaged("a Huffman table is malformed", segment.range.start);
      }
      const bool is_ac = (rest[0] & 0x10) != 0;
      const auto is_baseline = [&](std::uint8_t symbol) {
        return is_ac ? (symbol & 15) <= 10 : symbol <= 11;
      };
      plain_ &= (rest[0] & 15) <= 1 && symbols <= (is_ac ? 162 : 12) && is_prefix_code(rest.subspan(1, 16)) &&
                std::ranges::all_of(rest.subspan(17, symbols), is_baseline);
      huffman_tables_.set(rest[0]);
      rest = rest.subspan(17 + symbols);
    }
  }

  void take_quant_tables(const Segment& segment) {
    for (ByteView rest = segment.payload; !rest.empty();) {
      const bool is_wide = rest[0] >> 4 != 0;
      const std::size_t size_bytes = is_wide ? 129 : 65;
      if ((rest[0] & 15) > 3 || rest.size() < size_bytes) {
        fail_damaged("a quantisation table is malformed", segment.range.start);
      }
      plain_ &= !is_wide;
      quant_tables_.set(rest[0] & 15);
      rest = rest.subspan(size_bytes);
    }
  }

  /// The places in the frame of a scan's components.
  std::bitset<4> read_scan_header(const Segment& segment) {
    const ByteView bytes = segment.payload;
    if (bytes.empty() || bytes[0] < 1 || bytes[0] > frame_.count ||
        bytes.size() != 4 + 2 * std::size_t{bytes[0]}) {
      fail_damaged("a scan header does not fit the frame", segment.range.start);
    }
    std::bitset<4> members;
    for (std::size_t index = 0; index < bytes[0]; ++index) {
      // Some cameras give all their components one id.
      std::size_t place = 0;
      while (place < frame_.count &&
             (members[place] || frame_.components[place].id != bytes[1 + 2 * index])) {
        ++place;
      }
      if (place == frame_.count || (scanned_[place] && !frame_.progressive())) {
        fail_damaged("a scan names an unknown or finished channel", segment.range.start);
      }
      if (!quant_tables_[frame_.components[place].quant_table]) {
        fail_damaged("a quantisation table is missing", segment.range.start);
      }
      members.set(place);
      const std::uint8_t tables = bytes[2 + 2 * index];
      plain_ &= place == index && huffman_tables_[tables >> 4] && huffman_tables_[0x10 | (tables & 15)];
    }
    // All 64 coefficients, at full precision.
    plain_ &= big_endian(bytes, bytes.size() - 3, 3) == 0x003f00;
    return members;
  }

  struct ScanSize {
    std::uint64_t units = 0;  // What the restart interval counts.
    std::uint64_t blocks = 0;
  };

  [[nodiscard]] ScanSize size_of(std::bitset<4> members) const {
    Sampling most;
    Sampling last;
    std::uint64_t unit_blocks = 0;
    for (std::size_t place = 0; place < frame_.count; ++place) {
      const Sampling sampling = frame_.components[place].sampling;
      most = {std::max(most.horizontal, sampling.horizontal), std::max(most.vertical, sampling.vertical)};
      if (members[place]) {
        last = sampling;
        unit_blocks += std::uint64_t{sampling.horizontal} * sampling.vertical;
      }
    }
    // A scan of one component goes block by block.
    const bool alone = members.count() == 1;
    const Sampling split = alone ? last : Sampling{};
    const std::uint64_t units =
        divide_up(std::uint64_t{frame_.width} * split.horizontal, 8 * most.horizontal) *
        divide_up(std::uint64_t{frame_.height} * split.vertical, 8 * most.vertical);
    return {units, alone ? units : units * unit_blocks};
  }

  std::size_t take_scan(const Segment& segment) {
    if (++scans_ > kMaxScans) {
      fail(Status::bad_image, "the JPEG has more than {} scans, which would take too long to decode",
           kMaxScans);
    }
    const std::bitset<4> members = read_scan_header(segment);
    const ScanSize size = size_of(members);
    scan_end_ = skip_coded_data(segment.end(), size.units);
    const std::size_t size_bytes = scan_end_ - segment.end();
    keep({segment.end(), size_bytes});

    // With Huffman codes a block's DC term takes a bit at least, and in a sequential scan so does its end.
    const bool has_dc = !frame_.progressive() || segment.payload[segment.payload.size() - 3] == 0;
    if (has_dc && !frame_.arithmetic() && size_bytes * 8 < size.blocks * (frame_.progressive() ? 1 : 2)) {
      fail_damaged(fmt::format("its image data is too short for {}x{} pixels", frame_.width, frame_.height),
                   scan_end_);
    }
    if (has_dc) {
      scanned_ |= members;
    }
    return scan_end_;
  }

  /// Returns the offset of the marker that ends the scan.
  std::size_t skip_coded_data(std::size_t offset, std::uint64_t units) {
    const std::uint64_t due = restart_interval_ == 0 ? 0 : (units - 1) / restart_interval_;
    std::uint64_t seen = 0;
    std::size_t code = jpeg::find_marker(file_, offset);
    for (; code < file_.size() && jpeg::is_restart(file_[code]); code = jpeg::find_marker(file_, code + 1)) {
      // Some encoders end the last interval with a marker too.
      const bool ends_scan = seen == due && restart_interval_ != 0 && has_at(file_, code + 1, "\xff") &&
                             jpeg::find_marker(file_, code + 1) == code + 2;
      if (code + 2 >= file_.size()) {
        jpeg::fail_truncated(file_, "within its image data");
      }
      if (seen >= due && !ends_scan) {
        fail_damaged("a stray restart marker in its image data", code - 1);
      }
      if (file_[code] != jpeg::kFirstRestart + seen % 8) {
        fail_damaged("its restart markers are out of order", code - 1);
      }
      plain_ &= !ends_scan && file_[code - 2] != 0xff;
      ++seen;
    }
    if (code == file_.size()) {
      jpeg::fail_truncated(file_, "within its image data");
    }
    if (seen < due) {
      fail_damaged(fmt::format("its image data stops after {} of {} restart markers", seen, due), code - 1);
    }
    std::size_t end = code - 1;
    while (end > offset && file_[end - 1] == 0xff) {
      --end;
    }
    return end;
  }

  void keep(Range range) {
    if (!plain_) {
      return;
    }
    if (!ranges_.empty() && ranges_.back().start + ranges_.back().size == range.start) {
      ranges_.back().size += range.size;
    } else {
      ranges_.push_back(range);
    }
    plain_ = ranges_.size() <= kMaxRanges;
  }

  [[nodiscard]] bool has_plain_channels() const {
    const auto& [luma, blue, red, unused] = frame_.components;
    if (frame_.count == 1) {
      return luma.sampling == Sampling{};
    }
    // Without other evidence, a decoder takes components named R, G and B for just that.
    return frame_.count == 3 && !says_not_ycbcr_ && luma.id != 'R' && luma.id != blue.id &&
           blue.id != red.id && luma.id != red.id && blue.sampling == Sampling{} &&
           red.sampling == Sampling{} && luma.sampling.horizontal != 3 && luma.sampling.vertical <= 2;
  }

  /// Whether what follows the end marker reads as the rest of a scan, as it would if that marker were damage.
  [[nodiscard]] bool scan_may_go_on(std::size_t end) const {
    const std::size_t code = jpeg::find_marker(file_, end);
    return code < file_.size() && file_[code] == jpeg::kImageEnd;
  }

  JpegLayout finish(std::size_t end) {
    JpegLayout layout{.size_bytes = end, .components = static_cast<int>(frame_.count)};
    std::ranges::transform(frame_.components, layout.sampling.begin(), &jpeg::Component::sampling);
    layout.suits_hardware =
        plain_ && frame_.marker == jpeg::kBaselineFrame && has_plain_channels() && !scan_may_go_on(end);
    if (layout.suits_hardware) {
      layout.bare_ranges = std::move(ranges_);
      for (const Range& range : layout.bare_ranges) {
        layout.bare_bytes += range.size;
      }
    }
    return layout;
  }

  static constexpr std::size_t kMaxRanges = 64;

  ByteView file_;
  jpeg::Frame frame_;
  std::bitset<256> quant_tables_;
  std::bitset<32> huffman_tables_;  // By the byte that names each: 0x10 for AC, plus its number.
  std::bitset<4> scanned_;
  std::uint32_t restart_interval_ = 0;
  int scans_ = 0;
  std::size_t scan_end_ = 0;
  bool says_not_ycbcr_ = false;
  bool plain_ = true;
  std::vector<Range> ranges_;
};

}  // namespace

JpegLayout inspect_jpeg(ByteView file) {
  if (const Format format = format_of(file); format != Format::jpeg) {
    fail(Status::bad_image, "the file is {}, not JPEG", name_of(format));
  }
  return Walk(file).run();
}

}  // namespace fgpu::codecs
