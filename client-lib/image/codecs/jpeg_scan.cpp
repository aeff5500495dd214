#include "client-lib/image/codecs/jpeg_scan.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/jpeg_blocks.hpp"
#include "client-lib/image/codecs/jpeg_segments.hpp"
#include "protocol/error.hpp"

namespace fgpu::codecs {
namespace {

using jpeg::BlockWalker;
using jpeg::Cursor;
using jpeg::HuffmanTable;
using jpeg::kBlockCoefficients;
using jpeg::kLongestCode;

constexpr std::size_t kAtOnce = BlockWalker::kAtOnce;

/// The coded bits between two markers.
struct Interval {
  std::size_t first_bit;
  std::size_t end_bit;
  std::size_t blocks;
};

/// Whether the cursor, which may have walked some of it, finds just its blocks and their padding.
bool ends_well(const BlockWalker& walker, Cursor cursor, const Interval& interval) {
  walker.walk(cursor, interval.end_bit, interval.blocks);
  return !cursor.has_failed && cursor.blocks == interval.blocks && cursor.bit <= interval.end_bit &&
         cursor.bit + 8 > interval.end_bit;
}

bool are_whole(const BlockWalker& walker, std::span<const Interval, kAtOnce> intervals) {
  std::array<Cursor, kAtOnce> cursors;
  std::array<std::size_t, kAtOnce> limits{};
  for (std::size_t at = 0; at < kAtOnce; ++at) {
    cursors[at].bit = intervals[at].first_bit;
    limits[at] = intervals[at].end_bit;
  }
  walker.walk_together(cursors, limits);
  return std::ranges::equal(cursors, intervals, [&](const Cursor& cursor, const Interval& interval) {
    return ends_well(walker, cursor, interval);
  });
}

/// A walk that starts anywhere soon falls into step with the true one, so it can guess where a later part
/// starts. A part counts only if the walk before it arrives at that very bit.
bool is_whole(const BlockWalker& walker, const Interval& interval) {
  constexpr std::size_t kRunUpBits = 16 << 10;
  const std::size_t part_bits = (interval.end_bit - interval.first_bit) / kAtOnce;
  Cursor sure{interval.first_bit};
  if (part_bits > 4 * kRunUpBits) {
    std::array<Cursor, kAtOnce> parts{sure};
    std::array<std::size_t, kAtOnce> limits{};
    for (std::size_t at = 1; at < kAtOnce; ++at) {
      Cursor guess{interval.first_bit + at * part_bits - kRunUpBits};
      walker.walk(guess, guess.bit + kRunUpBits);
      parts[at].bit = limits[at - 1] = guess.bit;
    }
    limits.back() = interval.end_bit;
    walker.walk_together(parts, limits);
    sure = parts.front();
    for (std::size_t at = 1; at < kAtOnce; ++at) {
      walker.walk(sure, limits[at - 1]);
      if (sure.bit == limits[at - 1] && !sure.has_failed) {
        parts[at].blocks += sure.blocks;
        sure = parts[at];
      }
    }
  }
  return ends_well(walker, sure, interval);
}

class ScanWalk {
 public:
  explicit ScanWalk(ByteView file) : file_(file) {}

  bool finds_every_block() {
    for (;;) {
      const jpeg::Segment segment = jpeg::read_segment(file_, offset_);
      offset_ = segment.end();
      if (segment.marker == jpeg::kScan) {
        return read_scan_header(segment.payload) && walk();
      }
      if (segment.marker == jpeg::kBaselineFrame) {
        frame_ = jpeg::read_frame(segment);
      } else if (segment.marker == jpeg::kRestartInterval && segment.payload.size() == 2) {
        restart_interval_ = big_endian(segment.payload, 0, 2);
      } else if (!(segment.marker == jpeg::kHuffmanTables
                       ? read_huffman_tables(segment.payload)
                       : segment.marker == jpeg::kQuantTables && are_plain_steps(segment.payload))) {
        return false;
      }
    }
  }

 private:
  /// Of 8 bits, and none 0.
  static bool are_plain_steps(ByteView tables) {
    constexpr std::size_t kTableBytes = 1 + kBlockCoefficients;
    for (; tables.size() >= kTableBytes; tables = tables.subspan(kTableBytes)) {
      if (tables[0] > 3 || std::ranges::count(tables.subspan(1, kBlockCoefficients), 0) != 0) {
        return false;
      }
    }
    return tables.empty();
  }

  bool read_huffman_tables(ByteView tables) {
    while (tables.size() > kLongestCode) {
      const ByteView counts = tables.subspan(1, kLongestCode);
      const std::size_t size = 1 + kLongestCode + std::accumulate(counts.begin(), counts.end(), 0U);
      const bool is_ac = tables[0] >= 16;
      HuffmanTable& table = (is_ac ? ac_ : dc_)[tables[0] & 1];
      if ((tables[0] & ~0x11) != 0 || size > tables.size() || table.is_read() ||
          !table.read(counts, tables.first(size).subspan(1 + kLongestCode), is_ac)) {
        return false;
      }
      tables = tables.subspan(size);
    }
    return tables.empty();
  }

  bool read_scan_header(ByteView header) {
    constexpr std::array<std::uint8_t, 3> kAllCoefficients{0, 63, 0};
    if (frame_.count == 0 || header.size() != 4 + 2 * frame_.count || header[0] != frame_.count ||
        !std::ranges::equal(header.last(3), kAllCoefficients)) {
      return false;
    }
    for (std::size_t at = 0; at < frame_.count; ++at) {
      const std::uint8_t tables = header[2 + 2 * at];
      const HuffmanTable& dc = dc_[tables >> 4 & 1];
      const HuffmanTable& ac = ac_[tables & 1];
      const auto [across, down] = frame_.components[at].sampling;
      if (header[1 + 2 * at] != frame_.components[at].id || (tables & ~0x11) != 0 || !dc.is_read() ||
          !ac.is_read()) {
        return false;
      }
      for (int block = 0; block < (frame_.count == 1 ? 1 : across * down); ++block) {
        unit_.insert(unit_.end(), {&dc, &ac});
      }
      if (frame_.count != 1) {
        unit_width_ = std::max<std::size_t>(unit_width_, 8 * across);
        unit_height_ = std::max<std::size_t>(unit_height_, 8 * down);
      }
    }
    return !unit_.empty() && unit_.size() <= 2 * jpeg::kMostUnitBlocks;
  }

  bool walk() {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would zero it first.
    const auto coded =
        std::make_unique_for_overwrite<std::uint8_t[]>(file_.size() + BlockWalker::kSlackBytes);
    std::size_t units = round_up(frame_.width, unit_width_) / unit_width_ *
                        (round_up(frame_.height, unit_height_) / unit_height_);
    std::vector<Interval> intervals;
    std::size_t size_bytes = 0;
    while (units != 0) {
      const std::size_t count = restart_interval_ != 0 ? std::min(restart_interval_, units) : units;
      units -= count;
      const std::size_t first_bit = 8 * size_bytes;
      size_bytes += unstuff(&coded[size_bytes]);
      if (offset_ > file_.size() ||
          file_[offset_ - 1] != (units == 0 ? jpeg::kImageEnd : jpeg::kFirstRestart + intervals.size() % 8)) {
        return false;
      }
      intervals.push_back({first_bit, 8 * size_bytes, count * unit_.size() / 2});
    }
    std::fill_n(&coded[size_bytes], BlockWalker::kSlackBytes, 0);

    const BlockWalker walker(coded.get(), unit_);
    std::span<const Interval> left = intervals;
    for (; left.size() >= kAtOnce; left = left.subspan(kAtOnce)) {
      if (!are_whole(walker, left.first<kAtOnce>())) {
        return false;
      }
    }
    return std::ranges::all_of(left, [&](const Interval& interval) { return is_whole(walker, interval); });
  }

  /// Copies the coded bytes up to the next marker, and goes past that. Returns how many there are.
  std::size_t unstuff(std::uint8_t* plain) {
    std::size_t size = 0;
    for (bool is_stuffed = true; is_stuffed;) {
      const ByteView rest = file_.subspan(offset_);
      const std::size_t count = std::min(as_text(rest).find('\xff'), rest.size());
      is_stuffed = count + 1 < rest.size() && rest[count + 1] == 0;
      std::copy_n(rest.data(), count + (is_stuffed ? 1 : 0), plain + size);
      size += count + (is_stuffed ? 1 : 0);
      offset_ += count + 2;
    }
    return size;
  }

  ByteView file_;
  std::size_t offset_ = 2;
  jpeg::Frame frame_;
  std::size_t restart_interval_ = 0;
  std::array<HuffmanTable, 2> dc_;
  std::array<HuffmanTable, 2> ac_;
  /// The tables of each block of a minimum coded unit.
  std::vector<const HuffmanTable*> unit_;
  std::size_t unit_width_ = 8;
  std::size_t unit_height_ = 8;
};

}  // namespace

bool has_whole_scan(ByteView bare_file) {
  try {
    return std::make_unique<ScanWalk>(bare_file)->finds_every_block();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace fgpu::codecs
