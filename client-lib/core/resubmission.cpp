#include "client-lib/core/resubmission.hpp"

#include <algorithm>

#include "client-lib/core/binding.hpp"
#include "client-lib/core/job_builder.hpp"
#include "client-lib/core/job_queue.hpp"
#include "client-lib/core/recovery.hpp"
#include "client-lib/core/staging.hpp"
#include "client-lib/core/suspicion.hpp"

namespace fgpu::client {
namespace {

using Jobs = std::deque<std::shared_ptr<Job>>;

/// What an engine that ends with no job to blame counts as, of max_job_attempts. This job may be the cause
/// all the same, as by running the machine out of memory.
constexpr std::uint32_t kUnexplainedAttempts = 10;

/// Whether `writer` writes shared memory that `reader` reads in place.
bool overwrites_input(const Job& writer, const Job& reader) {
  return std::ranges::any_of(reader.hosts, [&](const HostUse& input) {
    return !input.is_output && !input.is_staged &&
           std::ranges::any_of(writer.hosts, [&](const HostUse& output) {
             return output.is_output && !output.is_staged && output.addresses().overlaps(input.addresses());
           });
  });
}

class Resubmission {
 public:
  Resubmission(Client& client, const Ending& ending)
      : client_(client),
        ending_(ending),
        goodbye_(ending.goodbye),
        guilt_{Error(goodbye_.guilty_status, goodbye_.guilty_message), goodbye_.guilty_job} {}

  void settle(const Jobs& jobs) {
    // All at once, because ending a job or sending it again changes what this looks at.
    std::vector<std::optional<Failure>> failures;
    std::vector<Job*> hopeful;
    for (auto job = jobs.begin(); job != jobs.end(); ++job) {
      note_suspicion(**job, goodbye_);
      const bool may_be_cause = (*job)->id <= ending_.last_started_job && !goodbye_.job_is_to_blame;
      (*job)->attempts_charged += may_be_cause ? kUnexplainedAttempts : 1;
      if (!failures.emplace_back(find_obstacle(job, jobs.end()))) {
        hopeful.push_back(job->get());
      }
    }
    if (hopeful.size() > 1) {
      bind_ahead(hopeful);
    }
    for (std::size_t index = 0; index < jobs.size(); ++index) {
      std::optional<Failure> failure = find_missing_input(*jobs[index]);
      // A job that needed the guilty one's results gets its error.
      const bool is_guilty = jobs[index]->id == goodbye_.guilty_job;
      if (failures[index] && (is_guilty || !failure || failure->cause != guilt_.cause)) {
        failure = failures[index];
      }
      if (!failure) {
        failure = send(jobs[index]);
      }
      if (failure) {
        give_up(*jobs[index], *failure);
      }
    }
    for (const auto& [buffer, failure] : ruined_) {
      if (failure.cause == guilt_.cause && !guilt_is_awaited_) {
        buffer->unseen_failure = guilt_;
      }
    }
  }

 private:
  [[nodiscard]] Failure lost(const Job& job, std::string_view obstacle) const {
    return {
        Error(Status::lost, fmt::format("{}. The job cannot be run again: {}", goodbye_.message, obstacle)),
        job.id};
  }

  /// What stops a job from running again, whatever becomes of those before it.
  [[nodiscard]] std::optional<Failure> find_obstacle(const Jobs::const_iterator& at,
                                                     const Jobs::const_iterator& end) const {
    const Job& job = **at;
    if (job.id == goodbye_.guilty_job) {
      return guilt_;
    }
    const bool is_retryable = goodbye_.status == Status::lost || goodbye_.status == Status::unavailable;
    if (job.is_internal || !is_retryable || !ending_.engine_let_go) {
      return Failure{Error(goodbye_.status, goodbye_.message), job.id};
    }
    // The file may be what ends them, and its caller has a decoder of its own.
    if (job.decodes_jpeg() && job.attempts > 1 && job.id <= ending_.last_started_job &&
        job.suspicion == wire::Suspicion::none) {
      return Failure{Error(Status::bad_image, "two engines have ended while this file was being decoded"),
                     job.id};
    }
    if (job.raw_launches != 0) {
      return lost(job, "its kernel takes raw addresses, which the new engine does not share");
    }
    if (job.attempts_charged >= ending_.max_job_attempts) {
      return lost(job,
                  fmt::format("it has been sent to {} engines, all that the broker's max_job_attempts allows",
                              job.attempts));
    }
    if (std::any_of(at, end, [&](const auto& writer) {
          return writer->id <= ending_.last_started_job && overwrites_input(*writer, job);
        })) {
      return lost(job,
                  "its input in a shared array may have been overwritten; keep inputs and outputs apart");
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Failure> find_missing_input(const Job& job) const {
    for (const BufferUse& use : job.buffers) {
      if (use.needs_contents && use.buffer->loss) {
        const auto found = ruined_.find(use.buffer);
        return found != ruined_.end() ? found->second : lost(job, use.buffer->loss->what());
      }
    }
    for (const HostUse& use : job.hosts) {
      if (const Failure* failure = client_.find_spoiled(use)) {
        return *failure;
      }
    }
    return std::nullopt;
  }

  /// Making a handle waits for the jobs before it, and a suspect among those may wait long for its turn.
  void bind_ahead(const std::vector<Job*>& jobs) {
    try {
      with_link(client_, [&](Link&) {
        for (Job* job : jobs) {
          bind_handles(client_, *job);
        }
      });
    } catch (const std::exception&) {
      // If there is a link, each job will meet its own error.
      note_if_unreachable();
    }
  }

  std::optional<Failure> send(const std::shared_ptr<Job>& job) {
    const std::uint64_t id = job->id;
    const bool had_started = id <= ending_.last_started_job;
    const auto refusal = [&](const Error& error) {
      return had_started ? lost(*job, error.what()) : Failure{error, id};
    };
    if (unreachable_) {
      return refusal(*unreachable_);
    }
    try {
      with_link(client_, [&](Link& link) {
        bind_job(client_, *job);
        if (job->signal) {
          job->signal->watch(link);
          static_cast<void>(link.completions().prepare_to_sleep());
        }
        if (!try_enqueue(client_, job)) {
          fail(Status::lost, "the job did not fit the queue of the broker that replaced its own");
        }
      });
    } catch (const std::exception&) {
      note_if_unreachable();
      return unreachable_ ? refusal(*unreachable_) : Failure{current_error(), job->id};
    }
    for (const BufferUse& use : job->buffers) {
      ruined_.erase(use.buffer);
    }
    return std::nullopt;
  }

  /// Call while handling an exception. The jobs that are left then do not each wait for a broker.
  void note_if_unreachable() {
    if (!client_.link) {
      unreachable_ = current_error();
    }
  }

  void give_up(Job& job, const Failure& failure) {
    for (const BufferUse& use : job.buffers) {
      if (use.writes) {
        use.buffer->note_ruined(client_.link.get());
        ruined_.insert_or_assign(use.buffer, failure);
      }
      if (use.needs_contents && use.buffer->loss) {
        job.reported_losses.emplace_back(use.buffer, use.buffer->losses);
      }
    }
    guilt_is_awaited_ |= failure.cause == guilt_.cause && !job.released;
    if (failure.error.status() != Status::timeout) {
      keep_under_suspicion(job);
    }
    if (client_.link && !job.variable_writes.empty()) {
      send_variable_writes(job);
    }
    // Whatever the failure: its caller may have been told long ago that they were set.
    for (const VariableWrite& write : std::exchange(job.variable_writes, {})) {
      job.modules[write.module].module->note_value(write.symbol, write.value);
    }
    end_job(client_, job, failure);
  }

  /// Variables keep the value last set from the host, so a failed job's go to the new link in its place.
  void send_variable_writes(Job& failed) {
    const auto job = std::make_shared<Job>();
    JobBuilder builder(*job);
    for (const VariableWrite& write : failed.variable_writes) {
      builder.set_variable(failed.modules[write.module].module, write.symbol, write.value);
    }
    job->released = true;
    try {
      place_host_memory(client_.arena, *client_.link, *job);
      copy_in(*job);
    } catch (const Error&) {
      job->hosts.clear();
    }
    if (!job->hosts.empty() && !send(job)) {
      failed.variable_writes.clear();
      return;
    }
    for (const ModuleUse& use : failed.modules) {
      use.module->restored = false;
    }
  }

  Client& client_;
  const Ending& ending_;
  const wire::GoodbyeT& goodbye_;
  Failure guilt_;
  bool guilt_is_awaited_ = false;
  /// Why there is no new link.
  std::optional<Error> unreachable_;
  /// Buffers that a failed job should have written, with its failure.
  std::map<std::shared_ptr<DeviceBuffer>, Failure> ruined_;
};

}  // namespace

void resubmit_or_fail(Client& client, const Jobs& jobs, const Ending& ending) {
  Resubmission(client, ending).settle(jobs);
}

}  // namespace fgpu::client
