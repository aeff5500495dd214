#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "broker/daemon/next_engine.hpp"
#include "broker/daemon/watchdog.hpp"

namespace fgpu {

struct EngineStatus {
  std::string device;
  std::string name;
  /// 0 while there is no process.
  pid_t pid = 0;
  /// Why it cannot serve. Empty if it can.
  std::string problem;
  /// 0 unless one is ready.
  pid_t standby_pid = 0;
  /// Why none is.
  std::string standby_problem;
  std::uint64_t restarts = 0;
  /// What ended the last engine.
  std::string last_fault;
  std::uint64_t device_bytes = 0;
  std::uint64_t pool_bytes = 0;
  /// By this engine and those that it replaced.
  std::uint64_t jobs_done = 0;
  std::uint64_t batches_done = 0;
  std::uint64_t jpegs_decoded = 0;
  std::uint64_t jpeg_batches = 0;
  std::uint64_t allocations = 0;
};

/// Keeps one engine serving one device, with a standby beside it: watches the first, and swaps in the second.
class EngineSupervisor {
 public:
  struct Handlers {
    std::function<void()> on_ready;
    /// After the very first start there is no other attempt.
    std::function<void(const std::string& reason, bool very_first)> on_start_failed;
    /// A ready engine has ended and been reaped. Its open orders fail afterwards.
    std::function<void(const Verdict&)> on_death;
    std::function<void(const wire::MisbehavedT&)> on_misbehaved;
  };

  EngineSupervisor(EventLoop& loop, Children& children, const Settings& settings, Handlers handlers);

  /// Gives submitted jobs drain_timeout_ms to end, then ends the engine and starts no other. The handler is
  /// called once none is left.
  void stop(std::function<void()> on_stopped);
  /// After stop(): waits for nothing.
  void kill();

  /// True from an engine's taking over until it has been reaped.
  [[nodiscard]] bool ready() const { return engine_ != nullptr; }
  /// Why the last start failed. Empty if it did not.
  [[nodiscard]] const std::string& start_failure() const { return start_failure_; }
  [[nodiscard]] EngineStatus status() const;

  // These need an engine that has been ready.
  [[nodiscard]] const wire::DeviceInfoT& device() const { return device_; }
  /// "cpu" or "cuda".
  [[nodiscard]] const std::string& kind() const { return kind_; }

  // These need ready().
  [[nodiscard]] EngineProcess& engine() { return *engine_; }
  /// The watchdog looks while any such lease lasts. Hold one for each client that the engine knows.
  [[nodiscard]] Lease enforce_deadlines();

 private:
  void on_next_ready();
  void on_next_gone(const wire::StartFailedT& failure);
  void take_over();
  void hold_suspects(Milliseconds limit);
  void look();
  void on_exit(int wait_status);
  void dismiss();
  void finish_stopping();

  EventLoop* loop_;
  const Settings* settings_;
  Handlers handlers_;
  bool stopping_ = false;
  std::function<void()> on_stopped_;

  std::string kind_;
  wire::DeviceInfoT device_;
  NextEngine next_;
  std::string start_failure_;
  Milliseconds backoff_{0};
  Milliseconds standby_backoff_{0};
  /// What outlasts an engine: the counts, the last fault and the standby's problem.
  EngineStatus record_;
  std::size_t enforcers_ = 0;

  // About the present engine.
  std::unique_ptr<EngineProcess> engine_;
  TimePoint took_over_;
  std::optional<Watchdog> watchdog_;
  std::optional<Verdict> verdict_;
  /// It has been told to exit.
  bool dismissed_ = false;

  Lease look_timer_;
  Lease drain_timer_;
};

}  // namespace fgpu
