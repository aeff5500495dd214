#include "broker/engine/decode_pacer.hpp"

#include <algorithm>

namespace fgpu {
namespace {

/// For a sleeping thread to wake.
constexpr std::chrono::microseconds kMargin{50};

Clock::duration times(double ns_each, std::uint64_t count) {
  return std::chrono::nanoseconds(static_cast<std::int64_t>(ns_each * static_cast<double>(count)));
}

/// One slow batch, such as the first, moves the rate little.
void learn(double& ns_each, Clock::duration took, std::uint64_t count) {
  const double seen = static_cast<double>(std::chrono::nanoseconds(took).count()) /
                      static_cast<double>(std::max<std::uint64_t>(count, 1));
  ns_each = ns_each == 0 || seen < ns_each / 2 ? seen : ns_each + (std::min(seen, 2 * ns_each) - ns_each) / 8;
}

}  // namespace

TimePoint DecodePacer::time_to_begin(std::uint64_t file_bytes) const {
  if (under_way_.empty()) {
    return {};
  }
  TimePoint ends = last_ended_;
  for (const Batch& batch : under_way_) {
    ends = std::max(ends, batch.began + time_to_prepare(batch.file_bytes)) +
           times(ns_per_pixel_, batch.most_pixels);
  }
  return ends - time_to_prepare(file_bytes) - kMargin;
}

void DecodePacer::end(Ticket ticket, TimePoint prepared, TimePoint now) {
  learn(ns_per_byte_, prepared - ticket->began, ticket->file_bytes);
  // One that ended out of turn says nothing of how long it ran.
  if (ticket == under_way_.begin()) {
    learn(ns_per_pixel_, now - std::max(prepared, last_ended_), ticket->most_pixels);
  }
  last_ended_ = now;
  under_way_.erase(ticket);
}

Clock::duration DecodePacer::time_to_prepare(std::uint64_t file_bytes) const {
  return times(ns_per_byte_, file_bytes);
}

}  // namespace fgpu
