#pragma once

#include "client-lib/dropin/process.hpp"

// The process's one queue, which all streams share: each driver call is a job, and they run in order.
//
// A failure is reported by a later wait, as in CUDA, but only once. When work is lost with an engine, each
// thread that had some gets one error.
namespace fgpu::dropin {

/// Throws if this thread has yet to hear that work of its own was lost.
Owned<fgpu_job> new_job();

/// Submits a job that nobody waits for by itself. `stream` may be the default one.
void queue(Owned<fgpu_job> job, Handle stream);

/// Submits the ticket's job, and keeps the ticket until a wait has taken its result.
void queue_ticket(const std::shared_ptr<Ticket>& ticket, Handle stream);

/// Submits a job whose handle the caller keeps, to wait for it.
void submit(fgpu_job* job);

/// Null for the default stream.
std::shared_ptr<Stream> find_stream(Handle stream);

/// Wait for the ticket's job, or for all. False after `wait_ms`.
bool wait_through(const Ticket& ticket, std::int64_t wait_ms);
bool wait_for_all(std::int64_t wait_ms);

/// Call before submitting jobs to wait for with fgpu_job_wait(), and after the last wait.
void begin_wait();
void end_wait();

/// Call once a copy to the host is queued from the allocation or variable that starts there, if any.
void check_source(Address start, const fgpu_buffer* buffer);

/// Makes the process fit for its next task, if the error is the loss of an engine. Returns the error that
/// best says why.
forkgpu::Error recover_from(const forkgpu::Error& error) noexcept;

/// Waits, so that the child inherits no unfinished work. The calling thread hears of a failure later.
void finish_before_fork() noexcept;

/// In a forked child, with the lock.
void disown_queue();

}  // namespace fgpu::dropin
