#pragma once

#include <array>
#include <span>
#include <vector>

#include "protocol/bytes.hpp"

// Stepping over the coded blocks of a baseline JPEG, as in ITU-T T.81 annexes C and F.
namespace fgpu::codecs::jpeg {

inline constexpr unsigned kLongestCode = 16;
inline constexpr unsigned kBlockCoefficients = 64;
inline constexpr std::size_t kMostUnitBlocks = 10;

/// What one symbol, or a run of them, takes and covers.
struct Stride {
  /// In place of a count: the block ends here, or a run needs a closer look.
  static constexpr std::uint8_t kEnd = 2 * kBlockCoefficients;
  static constexpr std::uint8_t kUnknown = kBlockCoefficients;

  std::uint8_t bits = 0;
  std::uint8_t coefficients = kUnknown;
};

class HuffmanTable {
 public:
  static constexpr unsigned kPeekBits = 12;

  struct Symbol {
    /// `kUnknown` if a baseline file has no such symbol.
    Stride stride;
    std::uint8_t code_bits = 0;
    /// Sixteen zeros, which a coefficient must follow.
    bool is_gap = false;
  };

  /// `counts` has the number of codes of each length. False if a baseline decoder need not take it.
  bool read(ByteView counts, ByteView symbols, bool is_ac);
  [[nodiscard]] bool is_read() const { return is_read_; }

  /// `bits` start at the top.
  [[nodiscard]] Symbol symbol(std::uint64_t bits) const;

  /// By the next kPeekBits: as many of a block's symbols as have their codes within them.
  std::array<Stride, 1 << kPeekBits> runs;

 private:
  std::array<Symbol, 1 << kPeekBits> short_codes_;
  /// Each after the 16 bits that follow all of its code's.
  std::vector<std::pair<std::uint64_t, Symbol>> long_codes_;
  bool is_read_ = false;
};

/// A place in the coded bits.
struct Cursor {
  std::size_t bit = 0;
  /// How many it has passed.
  std::size_t blocks = 0;
  /// Of the block that it is in.
  unsigned coefficient = 0;
  /// It has met bits that code nothing.
  bool has_failed = false;
};

class BlockWalker {
 public:
  /// Each look-up waits for the last, so this many walks at once take little longer than one.
  static constexpr std::size_t kAtOnce = 4;
  /// More than any walk reads past its limit.
  static constexpr std::size_t kSlackBytes = 4096;

  /// `coded` has no stuffed bytes, and is followed by kSlackBytes. `tables` has the DC and the AC table of
  /// each block of a minimum coded unit.
  BlockWalker(const std::uint8_t* coded, std::span<const HuffmanTable* const> tables);

  /// Takes each some of the way to its limit, and none as far.
  void walk_together(std::span<Cursor, kAtOnce> cursors, std::span<const std::size_t, kAtOnce> limits) const;

  /// Stops at the start of a unit, the first at or after that bit, or that has that many blocks before it.
  void walk(Cursor& cursor, std::size_t bit, std::size_t blocks = SIZE_MAX) const;

 private:
  static constexpr std::size_t kStepsAtOnce = 32;

  void step(Cursor& cursor) const;
  [[nodiscard]] Cursor step_slowly(Cursor cursor) const;
  [[nodiscard]] std::uint64_t bits_at(std::size_t bit) const;

  const std::uint8_t* coded_;
  std::size_t unit_blocks_;
  /// The unit's, repeated, so that `blocks` need not wrap at each step.
  std::array<const HuffmanTable*, 2 * (kMostUnitBlocks + kStepsAtOnce)> tables_{};
};

}  // namespace fgpu::codecs::jpeg
