#include "broker/daemon/engine_supervisor.hpp"

#include "broker/daemon/log.hpp"
#include "protocol/message.hpp"

namespace fgpu {
namespace {

using namespace std::chrono_literals;

constexpr Milliseconds kFirstBackoff = 100ms;
constexpr Milliseconds kLongestBackoff = 5s;
constexpr Milliseconds kFirstStandbyBackoff = 1s;
constexpr Milliseconds kLongestStandbyBackoff = 5min;

/// Making a context holds up the driver's other callers, so the clients get to come back first.
constexpr Milliseconds kStandbyDelay = 100ms;
/// A standby takes a quarter of this, and is not worth more of what is left for jobs.
constexpr std::uint64_t kLeastFreeBytesForStandby = std::uint64_t{2} << 30;
/// How long strong suspects wait for a standby, and how long, with none coming, for the slight ones.
constexpr Milliseconds kHoldForStandby = 3s;
constexpr Milliseconds kHoldForOthers = 100ms;

}  // namespace

EngineSupervisor::EngineSupervisor(EventLoop& loop, Children& children, const Settings& settings,
                                   Handlers handlers)
    : loop_(&loop),
      settings_(&settings),
      handlers_(std::move(handlers)),
      kind_(settings.device == "cpu" ? "cpu" : "cuda"),
      next_(loop, children, settings,
            {.on_ready = [this] { on_next_ready(); },
             .on_gone = std::bind_front(&EngineSupervisor::on_next_gone, this)}) {
  if (settings.device == "auto" && !NextEngine::is_installed("cuda")) {
    log(Level::info, "device auto: taking the CPU, because this forkgpu was built without CUDA");
    kind_ = "cpu";
  }
  record_.standby_problem = "no engine is ready";
  next_.start_after({}, kind_);
}

EngineStatus EngineSupervisor::status() const {
  EngineStatus status = record_;
  status.device = device_.device.empty() ? settings_->device : device_.device;
  status.name = device_.name;
  if (!engine_) {
    status.pid = next_.pid();
    status.problem = start_failure_.empty() ? "it is starting" : start_failure_;
    return status;
  }
  const Board& board = engine_->board();
  status.pid = engine_->pid();
  if (verdict_ || !engine_->is_connected()) {
    status.problem = "it is ending";
  } else if (Clock::now() - BoardReading(board).pulse > 4 * kPulseInterval) {
    status.problem = "it does not respond";
  }
  status.standby_pid = next_.ready() ? next_.pid() : 0;
  status.device_bytes = board.device_bytes;
  status.pool_bytes = board.pool_bytes;
  status.jobs_done += board.jobs_done;
  status.batches_done += board.batches_done;
  status.jpegs_decoded += board.jpegs_decoded;
  status.jpeg_batches += board.jpeg_batches;
  status.allocations += board.allocations;
  return status;
}

void EngineSupervisor::on_next_ready() {
  if (!engine_) {
    take_over();
    return;
  }
  log(Level::info, "standby engine {} is ready", next_.pid());
  record_.standby_problem.clear();
  hold_suspects({});
}

void EngineSupervisor::on_next_gone(const wire::StartFailedT& failure) {
  const bool very_first = device_.device.empty();
  if (stopping_) {
    finish_stopping();
  } else if (engine_) {
    record_.standby_problem = failure.message;
    standby_backoff_ = std::clamp(standby_backoff_ * 2, kFirstStandbyBackoff, kLongestStandbyBackoff);
    log(Level::warn, "there is no standby engine: {}; trying again in {} ms", failure.message,
        standby_backoff_.count());
    next_.start_after(standby_backoff_, kind_);
    hold_suspects({});
  } else if (very_first && settings_->device == "auto" && kind_ == "cuda" && failure.absent) {
    log(Level::info, "device auto: taking the CPU, because there is no GPU: {}", failure.message);
    kind_ = "cpu";
    next_.start_after({}, kind_);
  } else {
    start_failure_ = fmt::format("the {} engine cannot start: {}", kind_, failure.message);
    if (!very_first) {
      backoff_ = std::clamp(backoff_ * 2, kFirstBackoff, kLongestBackoff);
      log(Level::error, "{}; trying again in {} ms", start_failure_, backoff_.count());
      next_.start_after(backoff_, kind_);
    }
    handlers_.on_start_failed(start_failure_, very_first);
  }
}

void EngineSupervisor::take_over() {
  wire::ReadyT report;
  std::tie(engine_, report) = next_.take();
  engine_->set_handlers({.on_report =
                             [this](wire::ReportBodyUnion& body) {
                               if (const wire::MisbehavedT* misbehaved = body.AsMisbehaved()) {
                                 handlers_.on_misbehaved(*misbehaved);
                               }
                             },
                         .on_exit = std::bind_front(&EngineSupervisor::on_exit, this)});
  device_ = std::move(*report.device);
  took_over_ = Clock::now();
  watchdog_.emplace(device_.multiprocessors, Milliseconds(settings_->engine_hang_timeout_ms));
  verdict_.reset();
  start_failure_.clear();
  log(Level::info, "engine {} is ready on {} ({})", engine_->pid(), device_.device, device_.name);

  // An engine that was a standby has shown that two fit.
  const bool two_fit =
      kind_ == "cpu" || record_.standby_problem.empty() || report.free_bytes >= kLeastFreeBytesForStandby;
  if (settings_->standby && two_fit) {
    record_.standby_problem = "it is starting";
    standby_backoff_ = {};
    next_.start_after(std::max(backoff_, kStandbyDelay), kind_);
  } else if (settings_->standby) {
    record_.standby_problem = fmt::format("the device has only {} MiB free", report.free_bytes >> 20);
    log(Level::warn, "there is no standby engine: {}", record_.standby_problem);
  } else {
    record_.standby_problem = "the setting standby is false";
  }
  hold_suspects(settings_->standby && two_fit ? kHoldForStandby : kHoldForOthers);
  handlers_.on_ready();
}

void EngineSupervisor::hold_suspects(Milliseconds limit) {
  wire::HoldSuspectsT hold;
  hold.for_ms = limit.count();
  engine_->order(wrap<wire::OrderT>(hold), {}, [](const wire::DoneT& /*done*/) {});
}

Lease EngineSupervisor::enforce_deadlines() {
  if (enforcers_++ == 0) {
    look_timer_ = loop_->after({}, [this] { look(); });
  }
  return Lease([this] { --enforcers_; });
}

void EngineSupervisor::look() {
  if (enforcers_ == 0 || !watchdog_) {
    return;
  }
  // One that has hung up is dying, and how it dies will say who is to blame.
  if (engine_ && engine_->is_connected() && !verdict_) {
    verdict_ = watchdog_->look(BoardReading(engine_->board()), Clock::now());
    if (verdict_) {
      engine_->kill();
    }
  }
  look_timer_ = loop_->after(watchdog_->until_next_look(), [this] { look(); });
}

void EngineSupervisor::on_exit(int wait_status) {
  const std::unique_ptr<EngineProcess> ended = std::move(engine_);
  const Board& board = ended->board();
  record_.jobs_done += board.jobs_done;
  record_.batches_done += board.batches_done;
  record_.jpegs_decoded += board.jpegs_decoded;
  record_.jpeg_batches += board.jpeg_batches;
  record_.allocations += board.allocations;
  if (dismissed_) {
    log(wait_status == 0 ? Level::debug : Level::warn, "engine {} {}", ended->pid(),
        describe_exit(wait_status));
    ended->fail_orders("the broker is stopping");
    finish_stopping();
    return;
  }

  const Verdict verdict = verdict_ ? *verdict_ : judge_exit(wait_status, board, ended->failed_assertion());
  log(Level::error, "engine {} has ended: {}", ended->pid(), verdict.cause);
  ++record_.restarts;
  record_.last_fault = verdict.guilty ? verdict.guilty_message : verdict.cause;
  handlers_.on_death(verdict);
  ended->fail_orders(verdict.cause);
  if (stopping_) {
    finish_stopping();
    return;
  }
  // One that dies young with no job's help would do so again.
  const bool died_unused = board.jobs_done == 0 && BoardReading(board).running.empty() &&
                           Clock::now() - took_over_ < kLongestBackoff;
  backoff_ = died_unused ? std::clamp(backoff_ * 2, kFirstBackoff, kLongestBackoff) : Milliseconds();
  if (next_.ready()) {
    take_over();
  } else {
    next_.start_after(backoff_, kind_);
  }
}

void EngineSupervisor::stop(std::function<void()> on_stopped) {
  stopping_ = true;
  on_stopped_ = std::move(on_stopped);
  next_.cancel();
  if (!engine_) {
    finish_stopping();
  } else if (enforcers_ == 0) {
    dismiss();
  } else {
    engine_->order(wrap<wire::OrderT>(wire::DrainT()), {},
                   [this](const wire::DoneT& /*done*/) { dismiss(); });
    drain_timer_ = loop_->after(Milliseconds(settings_->drain_timeout_ms), [this] {
      log(Level::warn, "jobs are still running after drain_timeout_ms ({})", settings_->drain_timeout_ms);
      dismiss();
    });
  }
}

void EngineSupervisor::kill() {
  dismiss();
  if (engine_) {
    engine_->kill();
  }
}

void EngineSupervisor::dismiss() {
  drain_timer_.reset();
  // The guilty job of one that has been judged must still be told.
  if (engine_ && !verdict_) {
    dismissed_ = true;
    engine_->hang_up();
  }
}

void EngineSupervisor::finish_stopping() {
  if (!engine_ && next_.pid() == 0 && on_stopped_) {
    std::exchange(on_stopped_, nullptr)();
  }
}

}  // namespace fgpu
