#pragma once

#include <cstdint>
#include <list>

#include "protocol/clock.hpp"

namespace fgpu {

/// Says when to close the next batch of pictures. A hardware decoder runs one batch at a time, for as long as
/// its largest picture takes, and a batch must first be prepared on the host. So the next is best closed just
/// in time to be ready as the last ends: any earlier, and it is smaller for no gain.
class DecodePacer {
 public:
  struct Batch {
    TimePoint began;
    std::uint64_t file_bytes;
    std::uint64_t most_pixels;
  };
  using Ticket = std::list<Batch>::const_iterator;

  /// For a batch with files of that size in all. In the past if none is under way.
  [[nodiscard]] TimePoint time_to_begin(std::uint64_t file_bytes) const;

  Ticket begin(const Batch& batch) { return under_way_.insert(under_way_.end(), batch); }
  /// `prepared` is when the host had handed it over.
  void end(Ticket ticket, TimePoint prepared, TimePoint now);

  /// kNever if none is under way.
  [[nodiscard]] TimePoint oldest_began() const {
    return under_way_.empty() ? kNever : under_way_.front().began;
  }

 private:
  [[nodiscard]] Clock::duration time_to_prepare(std::uint64_t file_bytes) const;

  std::list<Batch> under_way_;
  TimePoint last_ended_;
  /// Learnt from the batches so far.
  double ns_per_byte_ = 0;
  double ns_per_pixel_ = 0;
};

}  // namespace fgpu
