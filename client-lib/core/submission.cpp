#include "client-lib/core/submission.hpp"

#include <algorithm>
#include <thread>

#include "client-lib/core/binding.hpp"
#include "client-lib/core/job_queue.hpp"
#include "client-lib/core/recovery.hpp"
#include "client-lib/core/staging.hpp"
#include "client-lib/core/suspicion.hpp"
#include "client-lib/core/waiting.hpp"

namespace fgpu::client {
namespace {

/// Whether the job reads (or, if not `inputs_only`, touches) ordinary memory that `earlier` has yet to write.
bool awaits_output_of(const Job& job, const Job& earlier, bool inputs_only) {
  return std::ranges::any_of(earlier.hosts, [&](const HostUse& output) {
    return output.is_output && output.is_staged && std::ranges::any_of(job.hosts, [&](const HostUse& use) {
             return !(inputs_only && use.is_output) && use.addresses().overlaps(output.addresses());
           });
  });
}

/// Staged outputs reach ordinary memory only in a wait, so jobs that share such memory are kept in order
/// here.
bool deliver_earlier_outputs(Client& client, Lock& lock, const Job& job, TimePoint deadline) {
  for (;;) {
    const auto found = std::ranges::find_if(client.undelivered, [&](const std::shared_ptr<Job>& earlier) {
      return awaits_output_of(job, *earlier, false);
    });
    if (found == client.undelivered.end()) {
      return true;
    }
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the wait takes it off the list.
    const std::shared_ptr<Job> earlier = *found;
    const bool depends = awaits_output_of(job, *earlier, true);
    if (!wait_for_job(client, lock, *earlier, deadline)) {
      return false;
    }
    if (depends && earlier->failure) {
      throw Error(earlier->failure->error);
    }
  }
}

/// Waits for the oldest job in a full queue to end. Throws once `job` has waited as long as its own deadline.
bool wait_for_room(Client& client, Lock& lock, Job& job, TimePoint deadline) {
  job.refused_at = job.refused_at.value_or(Clock::now());
  const std::chrono::milliseconds patience = client.link->timeout_of(job.timeout_ms);
  const TimePoint give_up = *job.refused_at + patience;
  const char* setting = has_room_for_a_job(client) ? "ring_bytes" : "max_jobs_in_flight";
  const std::shared_ptr<Job> oldest = client.unfinished.front();
  if (wait_until_ended(client, lock, *oldest, std::min(deadline, give_up))) {
    return true;
  }
  if (Clock::now() >= give_up) {
    fail(Status::unavailable,
         "this process's queue of {} jobs was full for all of the job's {} ms; try again, or raise its "
         "timeout "
         "or the broker's setting {}",
         client.unfinished.size(), patience.count(), setting);
  }
  return false;
}

/// For a ring that is full of frees, which get no completion to wait for.
void pause_for_engine(Client& client, Lock& lock, TimePoint give_up) {
  if (Clock::now() >= give_up) {
    fail(Status::unavailable, "the engine is not taking jobs");
  }
  drop_link_if_broken(client);
  const Unlocked unlocked(lock);
  std::this_thread::sleep_for(std::chrono::microseconds(100));
}

bool queue_job(Client& client, Lock& lock, const std::shared_ptr<Job>& job, TimePoint deadline) {
  collect_completions(client);
  if (!deliver_earlier_outputs(client, lock, *job, deadline)) {
    return false;
  }
  // Before staging, so that a caller who keeps trying does not copy its inputs each time.
  while (client.link && !has_room_for_a_job(client)) {
    if (!wait_for_room(client, lock, *job, deadline)) {
      return false;
    }
  }
  // The engine may have been dead for days, and a launch with raw addresses cannot be sent a second time.
  if (client.link && client.link->is_due_a_check(Clock::now())) {
    drop_link_if_broken(client);
  }
  with_link(client, [&](Link& link) { place_host_memory(client.arena, link, *job); });
  if (has_staged(*job, false)) {
    const Unlocked unlocked(lock);
    copy_in(*job);
  }
  const auto bind_and_enqueue = [&](Link&) {
    bind_job(client, *job);
    inherit_suspicion(*job);
    return try_enqueue(client, job);
  };
  for (TimePoint give_up = kNever; !with_link(client, bind_and_enqueue);) {
    if (client.unfinished.empty()) {
      give_up = std::min(give_up, Clock::now() + kRequestTimeout);
      pause_for_engine(client, lock, give_up);
    } else if (!wait_for_room(client, lock, *job, deadline)) {
      return false;
    }
  }
  if (has_staged(*job, true)) {
    client.undelivered.push_back(job);
  }
  return true;
}

}  // namespace

bool submit_job(Client& client, Lock& lock, const std::shared_ptr<Job>& job, TimePoint deadline) {
  job->state = Job::State::submitting;
  if (job->timeout_ms == 0) {
    job->timeout_ms = client.settings.timeout_ms;
  }
  job->priority = client.settings.priority;
  try {
    if (queue_job(client, lock, job, deadline)) {
      return true;
    }
  } catch (const std::exception&) {
    job->hosts.clear();
    job->result_seen = true;
    end_job(client, *job, Failure{current_error(), 0});
    throw;
  }
  for (HostUse& use : job->hosts) {
    use.block.reset();
  }
  for (Save& save : job->saves) {
    save.block.reset();
  }
  job->state = Job::State::building;
  return false;
}

void run_job(Client& client, Lock& lock, const std::shared_ptr<Job>& job) {
  submit_job(client, lock, job);
  wait_for_job(client, lock, *job, kNever);
  if (job->failure) {
    throw Error(job->failure->error);
  }
}

}  // namespace fgpu::client
