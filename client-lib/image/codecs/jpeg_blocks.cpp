#include "client-lib/image/codecs/jpeg_blocks.hpp"

#include <algorithm>
#include <cstring>

namespace fgpu::codecs::jpeg {
namespace {

constexpr unsigned kPeekBits = HuffmanTable::kPeekBits;
/// A code, and the bits of a DC difference.
constexpr std::size_t kMostStepBits = kLongestCode + 11;

HuffmanTable::Symbol symbol_of(std::uint8_t value, unsigned code_bits, bool is_ac) {
  const unsigned size = is_ac ? value & 15U : value;
  const unsigned zeros = is_ac ? value >> 4U : 0;
  const bool is_baseline = size <= (is_ac ? 10U : 11U) && (size != 0 || zeros == 0 || zeros == 15);
  const Stride stride{static_cast<std::uint8_t>(code_bits + size),
                      static_cast<std::uint8_t>(is_ac && value == 0 ? Stride::kEnd : zeros + 1)};
  return {is_baseline ? stride : Stride(), static_cast<std::uint8_t>(code_bits), size == 0 && zeros != 0};
}

}  // namespace

bool HuffmanTable::read(ByteView counts, ByteView symbols, bool is_ac) {
  std::uint32_t code = 0;
  const auto* value = symbols.data();
  for (unsigned length = 1; length <= kLongestCode; ++length, code <<= 1) {
    // No code is all ones.
    if (code + counts[length - 1] >= 1U << length) {
      return false;
    }
    for (int count = 0; count < counts[length - 1]; ++count, ++code) {
      const Symbol next = symbol_of(*value++, length, is_ac);
      if (length <= kPeekBits) {
        std::fill_n(&short_codes_[code << (kPeekBits - length)], 1 << (kPeekBits - length), next);
      } else {
        long_codes_.emplace_back((code + 1) << (kLongestCode - length), next);
      }
    }
  }
  for (std::size_t index = 0; index < runs.size(); ++index) {
    Stride run = short_codes_[index].stride;
    // Up to 63 coefficients, so that no sum with those before them is taken for an end.
    while (is_ac && run.coefficients < kBlockCoefficients - 16 && run.bits < kPeekBits) {
      const Symbol& next = short_codes_[(index << run.bits) % runs.size()];
      if (next.stride.coefficients == Stride::kUnknown || run.bits + next.code_bits > kPeekBits) {
        break;
      }
      run.bits += next.stride.bits;
      run.coefficients += next.stride.coefficients;
    }
    runs[index] = run;
  }
  is_read_ = symbols.size() <= (is_ac ? 162U : 12U);
  return is_read_;
}

HuffmanTable::Symbol HuffmanTable::symbol(std::uint64_t bits) const {
  if (const Symbol& found = short_codes_[bits >> (64 - kPeekBits)]; found.code_bits != 0) {
    return found;
  }
  const auto found = std::ranges::upper_bound(long_codes_, bits >> (64 - kLongestCode), {},
                                              [](const auto& each) { return each.first; });
  return found != long_codes_.end() ? found->second : Symbol();
}

BlockWalker::BlockWalker(const std::uint8_t* coded, std::span<const HuffmanTable* const> tables)
    : coded_(coded), unit_blocks_(tables.size() / 2) {
  for (std::size_t at = 0; at < tables_.size(); ++at) {
    tables_[at] = tables[at % tables.size()];
  }
}

inline std::uint64_t BlockWalker::bits_at(std::size_t bit) const {
  std::uint64_t word = 0;
  std::memcpy(&word, coded_ + bit / 8, sizeof word);
  return __builtin_bswap64(word) << bit % 8;
}

/// Its one branch is seldom taken. Here `blocks` is an index into `tables_`.
[[gnu::always_inline]] inline void BlockWalker::step(Cursor& cursor) const {
  const HuffmanTable& table = *tables_[2 * cursor.blocks + (cursor.coefficient != 0 ? 1 : 0)];
  const Stride run = table.runs[bits_at(cursor.bit) >> (64 - kPeekBits)];
  const unsigned next = cursor.coefficient + run.coefficients;
  if ((next & kBlockCoefficients) != 0) [[unlikely]] {
    cursor = step_slowly(cursor);
    return;
  }
  const unsigned ended = next / Stride::kEnd;
  cursor.bit += run.bits;
  cursor.blocks += ended;
  cursor.coefficient = next & (ended - 1);
}

/// One symbol. After bits that code nothing it tries the next block at the next bit.
Cursor BlockWalker::step_slowly(Cursor cursor) const {
  const HuffmanTable::Symbol symbol =
      tables_[2 * cursor.blocks + (cursor.coefficient != 0 ? 1 : 0)]->symbol(bits_at(cursor.bit));
  const unsigned next = cursor.coefficient + symbol.stride.coefficients;
  const bool is_sound =
      symbol.stride.coefficients == Stride::kEnd || (symbol.stride.coefficients != Stride::kUnknown &&
                                                     next + (symbol.is_gap ? 1 : 0) <= kBlockCoefficients);
  const bool ended = !is_sound || next >= kBlockCoefficients;
  return {cursor.bit + (is_sound ? symbol.stride.bits : 1), cursor.blocks + (ended ? 1 : 0), ended ? 0 : next,
          cursor.has_failed || !is_sound};
}

void BlockWalker::walk_together(std::span<Cursor, kAtOnce> cursors,
                                std::span<const std::size_t, kAtOnce> limits) const {
  const auto has_room = [](const Cursor& cursor, std::size_t limit) {
    return cursor.bit + kStepsAtOnce * kMostStepBits < limit;
  };
  while (std::ranges::equal(cursors, limits, has_room)) {
    std::array<Cursor, kAtOnce> now;
    std::array<std::size_t, kAtOnce> whole_units_blocks{};
#pragma GCC unroll 4
    for (std::size_t at = 0; at < kAtOnce; ++at) {
      now[at] = cursors[at];
      now[at].blocks %= unit_blocks_;
      whole_units_blocks[at] = cursors[at].blocks - now[at].blocks;
    }
    for (std::size_t steps = 0; steps < kStepsAtOnce; ++steps) {
#pragma GCC unroll 4
      for (std::size_t at = 0; at < kAtOnce; ++at) {
        step(now[at]);
      }
    }
#pragma GCC unroll 4
    for (std::size_t at = 0; at < kAtOnce; ++at) {
      cursors[at] = now[at];
      cursors[at].blocks += whole_units_blocks[at];
    }
  }
}

void BlockWalker::walk(Cursor& cursor, std::size_t bit, std::size_t blocks) const {
  while (cursor.coefficient != 0 || cursor.blocks % unit_blocks_ != 0 ||
         (cursor.bit < bit && cursor.blocks < blocks)) {
    Cursor now = cursor;
    now.blocks %= unit_blocks_;
    const std::size_t whole_units_blocks = cursor.blocks - now.blocks;
    while (now.blocks < unit_blocks_) {
      step(now);
    }
    cursor = now;
    cursor.blocks += whole_units_blocks;
  }
}

}  // namespace fgpu::codecs::jpeg
