#include "client-lib/dropin/queue.hpp"

#include "client-lib/dropin/kept_memory.hpp"

namespace fgpu::dropin {
namespace {

/// More than can be in flight by default, so the oldest has ended and waiting for it takes no time.
constexpr std::size_t kMostTickets = 256;
/// CU_STREAM_PER_THREAD. Below it are the null and the legacy stream.
constexpr Handle kLastDefaultStream = 2;

/// This thread has submitted work whose results a lost engine could take with it.
thread_local bool has_work_at_stake = false;
/// Process::losses when this thread last looked, and when it last got an error for one.
thread_local std::uint64_t losses_heard = 0;
thread_local std::uint64_t losses_told = 0;

void hear_of_losses() {
  const std::uint64_t losses = process().losses;
  if (has_work_at_stake && losses != losses_heard) {
    const Lock lock(process().mutex);
    throw forkgpu::Error(*process().last_loss);
  }
  losses_heard = losses;
}

std::uint64_t newest_ticket() {
  const Lock lock(process().mutex);
  return process().tickets_made;
}

/// Takes the results of the tickets up to that number.
bool settle_tickets(std::uint64_t last_number, std::int64_t wait_ms) {
  auto& tickets = process().tickets;
  for (Lock lock(process().mutex); !tickets.empty() && tickets.front()->number <= last_number;) {
    const std::shared_ptr<Ticket> oldest = tickets.front();
    lock.unlock();
    const fgpu_status status = fgpu_job_wait(oldest->job.get(), wait_ms);
    lock.lock();
    if (status == FGPU_PENDING) {
      return false;
    }
    if (!tickets.empty() && tickets.front() == oldest) {
      tickets.pop_front();
    }
    check(status);
  }
  return true;
}

bool settle_all(std::int64_t wait_ms) {
  return settle_tickets(newest_ticket(), wait_ms) && check(fgpu_synchronize(wait_ms));
}

bool blames_a_kernel(const forkgpu::Error& error) {
  return error.status() == FGPU_KERNEL_FAULT || error.status() == FGPU_TIMEOUT;
}

/// Takes the errors of all the jobs that went with an engine, so that none is left for the next task.
forkgpu::Error drain(forkgpu::Error cause) {
  for (std::size_t errors = 0; errors <= kMostTickets + 1; ++errors) {
    try {
      settle_all(FGPU_FOREVER);
      break;
    } catch (const forkgpu::Error& error) {
      if (blames_a_kernel(error)) {
        cause = error;
      }
    }
  }
  return cause;
}

/// Call with the lock.
void announce_loss(const forkgpu::Error& cause) {
  process().last_loss = cause;
  ++process().losses;
}

}  // namespace

Owned<fgpu_job> new_job() {
  hear_of_losses();
  return make<fgpu_job>(fgpu_job_create);
}

void submit(fgpu_job* job) {
  has_work_at_stake = true;
  check(fgpu_job_submit(job));
  process().may_need_saving = true;
}

void queue(Owned<fgpu_job> job, Handle stream) {
  if (stream > kLastDefaultStream) {
    queue_ticket(std::make_shared<Ticket>(Ticket{std::move(job)}), stream);
  } else {
    submit(job.get());
  }
}

void queue_ticket(const std::shared_ptr<Ticket>& ticket, Handle stream) {
  const std::shared_ptr<Stream> found = find_stream(stream);
  submit(ticket->job.get());
  Lock lock(process().mutex);
  ticket->number = ++process().tickets_made;
  process().tickets.push_back(ticket);
  if (found) {
    found->last = ticket;
  }
  if (process().tickets.size() > kMostTickets) {
    lock.unlock();
    settle_tickets(ticket->number - kMostTickets, FGPU_FOREVER);
  }
}

std::shared_ptr<Stream> find_stream(Handle stream) {
  return stream > kLastDefaultStream ? find(process().streams, stream) : nullptr;
}

bool wait_through(const Ticket& ticket, std::int64_t wait_ms) {
  begin_wait();
  if (!settle_tickets(ticket.number, wait_ms)) {
    return false;
  }
  end_wait();
  return true;
}

bool wait_for_all(std::int64_t wait_ms) {
  begin_wait();
  if (!settle_all(wait_ms)) {
    return false;
  }
  end_wait();
  return true;
}

void begin_wait() {
  hear_of_losses();
  before_wait();
}

void end_wait() {
  const bool is_idle = settle_all(0);
  hear_of_losses();
  has_work_at_stake &= !is_idle || process().has_unsaved_changes;
}

void check_source(Address start, const fgpu_buffer* buffer) {
  check_not_rolled_back(start, buffer, losses_told);
}

forkgpu::Error recover_from(const forkgpu::Error& error) noexcept {
  if (!blames_a_kernel(error) && error.status() != FGPU_LOST && error.status() != FGPU_UNAVAILABLE) {
    return error;
  }
  // A job that the device was too busy to start is lost work too. A stale allocation, refused again, is not.
  fgpu_device_info device{};
  const bool has_engine = error.status() != FGPU_UNAVAILABLE && fgpu_info(&device) == FGPU_OK;
  const forkgpu::Error cause = drain(error);
  const Lock lock(process().mutex);
  const bool was_announced = losses_heard != process().losses;
  const bool is_new = has_engine ? std::exchange(process().engine_pid, device.engine_pid) != device.engine_pid
                                 : !was_announced;
  if (revive_kept_memory() || is_new) {
    announce_loss(cause);
  }
  losses_told = losses_heard = process().losses;
  has_work_at_stake = false;
  return cause;
}

void finish_before_fork() noexcept {
  try {
    if (process().is_initialised) {
      settle_all(FGPU_FOREVER);
    }
  } catch (const forkgpu::Error& error) {
    const forkgpu::Error cause = recover_from(error);
    const Lock lock(process().mutex);
    announce_loss(cause);
    has_work_at_stake = true;
  }
}

void disown_queue() {
  process().tickets.clear();
  has_work_at_stake = false;
}

}  // namespace fgpu::dropin
