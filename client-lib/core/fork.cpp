#include "client-lib/core/fork.hpp"

#include <pthread.h>

#include "client-lib/core/inherited_arrays.hpp"
#include "client-lib/core/inherited_device_state.hpp"
#include "client-lib/core/job_queue.hpp"
#include "protocol/control_exchange.hpp"

namespace fgpu::client {
namespace {

/// What one fork hands over. The client's mutex guards it.
struct Bequest {
  InheritedArrays arrays;
  InheritedDeviceState device_state;
};

Bequest* bequest = nullptr;

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory runs out, and a fork handler cannot fail.
void before_fork() noexcept {
  Client& client = the_client();
  client.mutex.lock();
  bequest = new Bequest;  // NOLINT(bugprone-unhandled-exception-at-new): a fork handler cannot fail.
  // Shared arrays come first in the allowance, because touching one that was left behind is a crash. They are
  // copied last, by when the jobs that the snapshots waited for have written them.
  const std::uint64_t left_bytes = bequest->arrays.choose(client.arena, client.settings.inherit_bytes);
  bequest->device_state.take_snapshots(client, left_bytes);
  bequest->arrays.copy();
  zmq_context_mutex().lock();
}

void after_fork() noexcept {
  zmq_context_mutex().unlock();
  delete std::exchange(bequest, nullptr);
  the_client().mutex.unlock();
}

void disown_jobs(Client& client) {
  // Raising one would wake the parent, and later its number may be the application's.
  for (Job* job : std::exchange(client.signalled, {})) {
    job->signal.reset();
  }
  std::deque<std::shared_ptr<Job>> jobs = std::exchange(client.unfinished, {});
  jobs.insert(jobs.end(), client.undelivered.begin(), client.undelivered.end());
  for (const std::shared_ptr<Job>& job : jobs) {
    job->result_seen = true;
    job->hosts.clear();
    job->saves.clear();
    job->buffers.clear();
    end_job(
        client, *job,
        Failure{Error(Status::lost, "the job was submitted before a fork, so its result goes to the parent"),
                0});
  }
  client.unseen_failure.reset();
  client.spoiled_arrays.clear();
}

void in_child() noexcept {
  Client& client = the_client();
  // Threads that were waiting on it do not exist here.
  new (&client.changed) std::condition_variable;
  if (client.link) {
    std::exchange(client.link, nullptr)->disown();
  }
  client.process = 0;
  bequest->device_state.apply(client);
  disown_jobs(client);
  bequest->arrays.apply();
  client.arena.disown_staging();
  after_fork();
}

}  // namespace

void install_fork_handlers() { ::pthread_atfork(before_fork, after_fork, in_child); }

}  // namespace fgpu::client
