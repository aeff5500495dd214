#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>

#include "client-lib/image/output.hpp"
#include "client-lib/image/plan.hpp"

namespace fgpu::image {

/// Outputs, from their description to their results. One thread builds and submits it; then any may wait.
class ImageJob {
 public:
  void add(Output output);
  void set_timeout(std::uint32_t timeout_ms);

  /// Both return false after `wait_ms`.
  bool submit(std::int64_t wait_ms);
  bool wait(std::int64_t wait_ms);

  int descriptor();
  [[nodiscard]] ByteView result(std::size_t output) const;

 private:
  enum class State : std::uint8_t { building, submitting, submitted, ended };

  /// One try at making the outputs on the device.
  struct Attempt {
    explicit Attempt(bool may_decode_on_device) : plan(may_decode_on_device) {}

    Plan plan;
    /// For each output, unless it has a destination of its own.
    std::vector<SharedBytes> downloads;
  };

  void check_building() const;
  [[nodiscard]] std::shared_ptr<Attempt> build_attempt(bool may_decode_on_device) const;
  std::shared_ptr<Attempt> submitted_attempt();
  /// Both with the mutex held, once the attempt's job has ended.
  void try_with_own_decoder();
  void finish(fgpu_status status);

  std::vector<Output> outputs_;
  std::uint32_t timeout_ms_ = 0;
  /// 0 until it is submitted.
  pid_t submitter_ = 0;

  /// Guards the rest until the state is `ended`, after which nothing changes. A forked child never takes it.
  std::mutex mutex_;
  std::atomic<State> state_ = State::building;
  std::shared_ptr<Attempt> attempt_;
  std::vector<Bytes> results_;
  std::optional<Error> error_;
};

}  // namespace fgpu::image
