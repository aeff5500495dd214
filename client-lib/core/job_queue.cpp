#include "client-lib/core/job_queue.hpp"

#include <algorithm>
#include <thread>

#include "client-lib/core/job_encoder.hpp"
#include "client-lib/core/saves.hpp"
#include "client-lib/core/suspicion.hpp"
#include "protocol/doorbell.hpp"

namespace fgpu::client {
namespace {

bool write_record(Link& link, ByteView record) {
  if (!link.jobs().write(record)) {
    return false;
  }
  note_frees_sent(link);
  if (link.jobs().take_wake_request()) {
    ring_doorbell(link.doorbell());
  }
  return true;
}

/// Brings the handles' recipes up to date with a job that is on its way.
void note_effects(Job& job, const Link& link) {
  for (BufferUse& use : job.buffers) {
    if (use.writes) {
      use.buffer->note_change();
      use.buffer->is_written = true;
    }
    if (!use.needs_contents) {
      use.ended_loss = std::exchange(use.buffer->loss, std::nullopt);
      use.buffer->unseen_failure.reset();
    }
  }
  for (Save& save : job.saves) {
    save.buffer->note_unseen_writes(link);
    save.is_written_later |= job.raw_launches != 0;
    save.changes = save.buffer->changes;
  }
  for (const ModuleUse& use : job.modules) {
    if (use.launches) {
      use.module->launched = true;
      use.module->snapshot.reset();
    }
  }
  for (const VariableWrite& write : job.variable_writes) {
    job.modules[write.module].module->snapshot.reset();
  }
}

/// Only as a job ends, so that the earlier jobs that are sent again with it do not see its values. A job that
/// was refused set nothing; one that went with its link did, as far as its caller can tell.
void note_values(const Job& job) {
  const Status status = job.failure ? job.failure->error.status() : Status::ok;
  const bool went_with_link =
      status == Status::lost || status == Status::kernel_fault || status == Status::timeout;
  if (job.attempts > 0 && (status == Status::ok || went_with_link)) {
    for (const VariableWrite& write : job.variable_writes) {
      job.modules[write.module].module->note_value(write.symbol, write.value);
    }
  }
}

/// Reports a broken link, and naps. The doorbell is left alone, since another thread may be listening to it.
void pause_locked(Link& link, TimePoint deadline) {
  if (link.is_broken()) {
    fail(Status::lost, "the engine or the broker has gone");
  }
  if (Clock::now() >= deadline) {
    fail(Status::unavailable, "the engine does not answer");
  }
  std::this_thread::sleep_for(std::chrono::microseconds(20));
}

}  // namespace

bool has_room_for_a_job(const Client& client) {
  // One place is kept for the library's own jobs, which run one at a time.
  return client.unfinished.size() + 1 < std::max(client.link->attached().max_jobs_in_flight, 2U);
}

bool try_enqueue(Client& client, const std::shared_ptr<Job>& job) {
  Link& link = *client.link;
  if (!job->is_internal && !has_room_for_a_job(client)) {
    return false;
  }
  job->id = ++client.last_job_id;
  const ByteView record = encode_job(client.builder, job.get(), link);
  if (record.size() > link.jobs().max_record_bytes()) {
    fail(Status::invalid_argument,
         "the job's {} commands take {} bytes, but the broker's ring_bytes allows {}; split it into several "
         "jobs",
         job->commands.size(), record.size(), link.jobs().max_record_bytes());
  }
  job->queued_at = Clock::now();
  if (!write_record(link, record)) {
    return false;
  }
  job->state = Job::State::queued;
  ++job->attempts;
  link.raw_launches += job->raw_launches;
  client.unfinished.push_back(job);
  if (!job->is_internal) {
    note_effects(*job, link);
  }
  return true;
}

void send_frees(Client& client) {
  Link* link = client.link.get();
  while (link != nullptr && (!link->free_buffers.empty() || !link->free_modules.empty()) &&
         write_record(*link, encode_job(client.builder, nullptr, *link))) {
  }
}

void collect_completions(Client& client) {
  while (client.link && client.link->completions().read(client.completion_record)) {
    const auto& completion = verify<wire::Completion>(client.completion_record);
    const auto found = std::ranges::find(client.unfinished, completion.job(), &Job::id);
    if (found == client.unfinished.end()) {
      continue;
    }
    const std::shared_ptr<Job> job = std::move(*found);
    client.unfinished.erase(found);
    if (completion.times() != nullptr) {
      job->times = *completion.times();
    }
    if (completion.placement() != nullptr && !job->buffers.empty()) {
      job->buffers.front().buffer->placement = *completion.placement();
    }
    if (completion.status() == Status::not_found && job->decodes_jpeg()) {
      client.link->has_declined_jpeg = true;
    }
    job->available_bytes = completion.available_bytes();
    std::optional<Failure> failure;
    if (completion.status() != Status::ok) {
      failure = {Error(completion.status(), flatbuffers::GetString(completion.message())),
                 completion.cause()};
    }
    end_job(client, *job, std::move(failure));
  }
}

void end_job(Client& client, Job& job, std::optional<Failure> failure) {
  job.failure = std::move(failure);
  note_values(job);
  if (job.failure) {
    for (BufferUse& use : job.buffers) {
      if (use.ended_loss) {
        use.buffer->loss = std::move(use.ended_loss);
      }
    }
    for (const HostUse& use : job.hosts) {
      if (use.is_output && use.array) {
        std::erase_if(client.spoiled_arrays, [&](const auto& spoiled) {
          return spoiled.first.expired() || spoiled.first.lock() == use.array;
        });
        client.spoiled_arrays.emplace_back(use.array, *job.failure);
      }
    }
    if (job.released && !client.unseen_failure) {
      client.unseen_failure = job.failure;
    }
  } else {
    clear_suspicion(job);
    keep_saves(job);
  }
  std::erase_if(job.hosts, [](const HostUse& use) { return !use.is_output || !use.is_staged; });
  job.buffers.clear();
  job.modules.clear();
  job.variable_writes.clear();
  job.saves.clear();
  if (job.released || job.hosts.empty()) {
    retire_job(client, job);
  } else {
    job.state = Job::State::finished;
  }
  if (job.signal) {
    job.signal->raise();
  }
  client.changed.notify_all();
}

void retire_job(Client& client, Job& job) {
  job.hosts.clear();
  job.state = Job::State::done;
  std::erase_if(client.undelivered, [&](const std::shared_ptr<Job>& other) { return other.get() == &job; });
}

void run_locked(Client& client, const std::shared_ptr<Job>& job) {
  job->is_internal = true;
  const TimePoint deadline = Clock::now() + kRequestTimeout;
  for (collect_completions(client); !try_enqueue(client, job); collect_completions(client)) {
    pause_locked(*client.link, deadline);
  }
  for (collect_completions(client); !job->has_ended(); collect_completions(client)) {
    pause_locked(*client.link, deadline);
  }
  if (job->failure) {
    throw Error(job->failure->error);
  }
}

}  // namespace fgpu::client
