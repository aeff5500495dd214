#include "client-lib/image/codecs/jpeg_scan.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/jpeg_segments.hpp"
#include "protocol/error.hpp"

// ITU-T T.81, annexes C and F.
namespace fgpu::codecs {
namespace {

constexpr int kLongestCode = 16;
constexpr int kBlockCoefficients = 64;
constexpr int kPeekBits = 12;
/// More than a damaged file's last unit of ten blocks can read.
constexpr std::size_t kSlackBytes = 4096;

/// What one symbol, or a run of them, takes and covers. No bits: there is no such code.
struct Stride {
  std::uint8_t bits = 0;
  std::uint8_t coefficients = 0;
  bool ends_block = false;
  /// Sixteen zeros, which a coefficient must follow.
  bool is_gap = false;
};

class HuffmanTable {
 public:
  /// `counts` has the number of codes of each length. False if a baseline decoder need not take it.
  bool read(ByteView counts, ByteView symbols, bool is_ac) {
    std::uint32_t code = 0;
    const auto* symbol = symbols.data();
    for (int length = 1; length <= kLongestCode; ++length, code <<= 1) {
      // No code is all ones.
      if (code + counts[length - 1] >= 1U << length) {
        return false;
      }
      for (int count = 0; count < counts[length - 1]; ++count, ++code) {
        const Stride stride = stride_of(*symbol++, length, is_ac);
        if (length <= kPeekBits) {
          const int spare = kPeekBits - length;
          std::fill_n(&singles_[code << spare], 1 << spare, stride);
          std::fill_n(&code_bits_[code << spare], 1 << spare, length);
        } else {
          long_codes_.emplace_back((code + 1) << (kLongestCode - length), stride);
        }
      }
    }
    if (is_ac) {
      join_runs();
    }
    return is_read = symbols.size() <= (is_ac ? 162U : 12U);
  }

  /// `bits` start at the top.
  [[nodiscard]] Stride single(std::uint64_t bits) const {
    const std::size_t index = bits >> (64 - kPeekBits);
    if (code_bits_[index] != 0) {
      return singles_[index];
    }
    const auto found =
        std::ranges::upper_bound(long_codes_, bits >> (64 - kLongestCode), {}, &LongCode::first);
    return found != long_codes_.end() ? found->second : Stride{};
  }

  [[nodiscard]] Stride run(std::uint64_t bits) const { return runs_[bits >> (64 - kPeekBits)]; }

  bool is_read = false;

 private:
  /// The 16 bits that come after all of a code's.
  using LongCode = std::pair<std::uint64_t, Stride>;

  static Stride stride_of(std::uint8_t symbol, int length, bool is_ac) {
    const int size = is_ac ? symbol & 15 : symbol;
    const int zeros = is_ac ? symbol >> 4 : 0;
    if (size > (is_ac ? 10 : 11) || (size == 0 && zeros != 0 && zeros != 15)) {
      return {};
    }
    const bool ends_block = is_ac && symbol == 0;
    return {static_cast<std::uint8_t>(length + size), static_cast<std::uint8_t>(ends_block ? 0 : zeros + 1),
            ends_block, size == 0 && zeros != 0};
  }

  /// As many symbols as have their codes within a peek.
  void join_runs() {
    for (std::size_t index = 0; index < runs_.size(); ++index) {
      Stride run;
      while (run.bits < kPeekBits && !run.ends_block && run.coefficients < kBlockCoefficients) {
        const std::size_t rest = (index << run.bits) % runs_.size();
        const Stride next = singles_[rest];
        if (next.bits == 0 || run.bits + code_bits_[rest] > kPeekBits) {
          break;
        }
        run = {static_cast<std::uint8_t>(run.bits + next.bits),
               static_cast<std::uint8_t>(run.coefficients + next.coefficients), next.ends_block};
      }
      runs_[index] = run.bits != 0 ? run : Stride{0, kBlockCoefficients};
    }
  }

  std::array<Stride, 1 << kPeekBits> singles_;
  std::array<Stride, 1 << kPeekBits> runs_;
  std::array<std::uint8_t, 1 << kPeekBits> code_bits_{};
  std::vector<LongCode> long_codes_;
};

struct BlockCoding {
  const HuffmanTable* dc;
  const HuffmanTable* ac;
};

/// Reads ahead, so its bytes must be followed by kSlackBytes.
class Bits {
 public:
  explicit Bits(const std::uint8_t* bytes) : first_(bytes), next_(bytes) {}

  /// Makes at least 56 available.
  void fill() {
    std::uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    top_ |= __builtin_bswap64(word) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }

  [[nodiscard]] std::uint64_t top() const { return top_; }
  [[nodiscard]] std::size_t taken() const { return 8 * static_cast<std::size_t>(next_ - first_) - count_; }

  void take(unsigned count) {
    top_ <<= count;
    count_ -= count;
  }

 private:
  const std::uint8_t* first_;
  const std::uint8_t* next_;
  std::uint64_t top_ = 0;
  unsigned count_ = 0;
};

bool skip_block(Bits& bits, const BlockCoding& coding) {
  bits.fill();
  const Stride dc = coding.dc->single(bits.top());
  bits.take(dc.bits);
  for (int next = 1; dc.bits != 0;) {
    // What the last step left is enough to peek at, so the look-up need not wait for the refill.
    Stride stride = coding.ac->run(bits.top());
    bits.fill();
    if (next + stride.coefficients >= kBlockCoefficients) {
      stride = coding.ac->single(bits.top());
      if (stride.bits == 0 || next + stride.coefficients >= kBlockCoefficients) {
        bits.take(stride.bits);
        return next + stride.coefficients == kBlockCoefficients && !stride.is_gap;
      }
    }
    bits.take(stride.bits);
    next += stride.coefficients;
    if (stride.ends_block) {
      return true;
    }
  }
  return false;
}

class ScanWalk {
 public:
  explicit ScanWalk(ByteView file) : file_(file) {}

  bool is_whole() {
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
      if ((tables[0] & ~0x11) != 0 || size > tables.size() || table.is_read ||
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
      const BlockCoding coding{&dc_[tables >> 4 & 1], &ac_[tables & 1]};
      const auto [across, down] = frame_.components[at].sampling;
      if (header[1 + 2 * at] != frame_.components[at].id || (tables & ~0x11) != 0 || !coding.dc->is_read ||
          !coding.ac->is_read) {
        return false;
      }
      unit_.insert(unit_.end(), frame_.count == 1 ? 1 : across * down, coding);
      if (frame_.count != 1) {
        unit_width_ = std::max<std::size_t>(unit_width_, 8 * across);
        unit_height_ = std::max<std::size_t>(unit_height_, 8 * down);
      }
    }
    return unit_.size() <= 10;
  }

  bool walk() {
    const auto plain = std::make_unique_for_overwrite<std::uint8_t[]>(file_.size() + kSlackBytes);
    std::size_t units = round_up(frame_.width, unit_width_) / unit_width_ *
                        (round_up(frame_.height, unit_height_) / unit_height_);
    for (unsigned interval = 0; units != 0; ++interval) {
      const std::size_t count = restart_interval_ != 0 ? std::min(restart_interval_, units) : units;
      units -= count;
      const std::size_t size_bits = 8 * unstuff(plain.get());
      if (offset_ > file_.size() ||
          file_[offset_ - 1] != (units == 0 ? jpeg::kImageEnd : jpeg::kFirstRestart + interval % 8)) {
        return false;
      }
      Bits bits(plain.get());
      for (std::size_t unit = 0; unit < count; ++unit) {
        if (!std::ranges::all_of(unit_, [&](const BlockCoding& block) { return skip_block(bits, block); }) ||
            bits.taken() > size_bits) {
          return false;
        }
      }
      if (size_bits - bits.taken() >= 8) {
        return false;
      }
    }
    return true;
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
    std::fill_n(plain + size, kSlackBytes, 0);
    return size;
  }

  ByteView file_;
  std::size_t offset_ = 2;
  jpeg::Frame frame_;
  std::size_t restart_interval_ = 0;
  std::array<HuffmanTable, 2> dc_;
  std::array<HuffmanTable, 2> ac_;
  /// The blocks of one minimum coded unit.
  std::vector<BlockCoding> unit_;
  std::size_t unit_width_ = 8;
  std::size_t unit_height_ = 8;
};

}  // namespace

bool has_whole_scan(ByteView bare_file) {
  try {
    return std::make_unique<ScanWalk>(bare_file)->is_whole();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace fgpu::codecs
