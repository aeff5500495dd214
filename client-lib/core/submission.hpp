#pragma once

#include "client-lib/core/client.hpp"

namespace fgpu::client {

/// Stages the job's inputs, binds its handles and queues it. If it throws, the job has ended with that error.
/// False, with the job as it was, if it was still waiting for earlier jobs at the deadline.
bool submit_job(Client& client, Lock& lock, const std::shared_ptr<Job>& job, TimePoint deadline = kNever);

/// Submits the job, waits for it, and throws its error.
void run_job(Client& client, Lock& lock, const std::shared_ptr<Job>& job);

}  // namespace fgpu::client
