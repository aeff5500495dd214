#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "broker/engine/board.hpp"
#include "broker/engine/decode_pacer.hpp"
#include "broker/engine/jpeg_decoder.hpp"

namespace fgpu {

/// A job's pictures. It must stay where it is until `left` is 0.
struct Decoding {
  std::vector<Picture> pictures;
  std::atomic<std::size_t> left = 0;
};

/// Gathers all clients' pictures into batches, on threads of its own, which start with the first picture. An
/// idle decoder takes what there is at once; batches grow by themselves while it is busy.
class DecodeQueue {
 public:
  using MakeDecoder = std::function<std::unique_ptr<JpegDecoder>()>;

  DecodeQueue(MakeDecoder make_decoder, Board& board)
      : make_decoder_(std::move(make_decoder)), board_(board) {}

  /// Both from one thread.
  void add(Decoding& decoding);
  /// Throws the DeviceFault that a decoder met, or one for a batch that began before `stalled_before`.
  void check(TimePoint stalled_before);

 private:
  struct Entry {
    Picture* picture;
    Decoding* decoding;
  };

  void serve(const std::stop_token& stop, bool is_first);
  /// Null, with `unusable_` set, if it cannot be made.
  std::unique_ptr<JpegDecoder> start_decoder(bool is_first);
  TimePoint decode(JpegDecoder* decoder, const std::vector<Entry>& batch);

  MakeDecoder make_decoder_;
  Board& board_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Entry> waiting_;
  DecodePacer pacer_;
  std::optional<Error> unusable_;
  std::optional<std::uint32_t> first_uid_;
  std::atomic<bool> has_other_users_ = false;
  std::exception_ptr fault_;
  /// The first, and those that it starts. Last, so that they end before the rest is destroyed.
  std::vector<std::jthread> others_;
  std::jthread first_;
};

}  // namespace fgpu
