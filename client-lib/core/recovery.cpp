#include "client-lib/core/recovery.hpp"

#include <sys/socket.h>

#include "client-lib/core/job_queue.hpp"
#include "client-lib/core/resubmission.hpp"

namespace fgpu::client {
namespace {

/// How long the broker may take to reap a dead engine, and an engine to follow its dead broker.
constexpr std::chrono::seconds kExitTimeout{10};
/// How long past its deadline a job may be before the broker is asked whether it is still there.
constexpr std::chrono::seconds kOverdueBeforePing{1};

Ending await_ending(Link& link, bool has_jobs) {
  const bool is_silent = link.lifeline().is_silent();
  const TimePoint deadline = is_silent ? TimePoint() : Clock::now() + kExitTimeout;
  Ending ending;
  ending.goodbye.status = is_silent ? Status::unavailable : Status::lost;
  if (link.doorbell() < 0 || link.lifeline().socket() < 0) {
    ending.goodbye.message = "the application closed forkgpu's descriptors while the job was under way";
  } else if (is_silent) {
    ending.goodbye.message = "a job is past its deadline, and the broker does not answer; is it stopped?";
  } else {
    ending.goodbye.message = "the broker went away while the job was under way";
  }
  bool has_goodbye = false;
  if (link.is_broken() && link.doorbell() >= 0) {
    const std::optional<wire::GoodbyeT>& goodbye = link.lifeline().await_goodbye(deadline);
    has_goodbye = goodbye.has_value();
    ending.goodbye = goodbye.value_or(ending.goodbye);
  }
  // Shut down and not closed: other threads may be polling them, and this wakes those.
  ::shutdown(link.lifeline().socket(), SHUT_RDWR);
  if (has_jobs) {
    // A dying process's doorbell can close before its GPU has stopped. A goodbye comes after both.
    ending.engine_let_go = link.doorbell() >= 0 && has_hung_up(link.doorbell(), deadline) &&
                           (has_goodbye || link.lifeline().socket() < 0 || link.await_engine_exit(deadline));
  }
  ::shutdown(link.doorbell(), SHUT_RDWR);
  ending.last_started_job = link.header().last_started_job;
  ending.max_job_attempts = link.attached().max_job_attempts;
  return ending;
}

}  // namespace

void drop_link(Client& client) {
  const std::shared_ptr<Link> link = client.link;
  const Ending ending = await_ending(*link, !client.unfinished.empty());
  collect_completions(client);
  const auto jobs = std::exchange(client.unfinished, {});
  client.link.reset();
  client.changed.notify_all();
  for (DeviceBuffer* buffer : client.buffers) {
    buffer->note_unseen_writes(*link);
    buffer->note_link_dropped();
  }
  if (!ending.engine_let_go) {
    for (const std::shared_ptr<Job>& job : jobs) {
      for (const HostUse& use : job->hosts) {
        use.block->never_reuse = true;
      }
      for (const Save& save : job->saves) {
        save.block->never_reuse = true;
      }
    }
  }
  resubmit_or_fail(client, jobs, ending);
}

void drop_link_if_broken(Client& client) {
  if (client.link && client.link->is_broken()) {
    drop_link(client);
  }
}

void drop_link_if_silent(Client& client, TimePoint now) {
  if (client.unfinished.empty()) {
    return;
  }
  const Job& oldest = *client.unfinished.front();
  if (now - oldest.queued_at > client.link->timeout_of(oldest.timeout_ms) + kOverdueBeforePing) {
    client.link->lifeline().ping(now);
    if (client.link->lifeline().is_silent()) {
      drop_link(client);
    }
  }
}

}  // namespace fgpu::client
