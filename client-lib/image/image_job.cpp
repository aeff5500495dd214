#include "client-lib/image/image_job.hpp"

#include <unistd.h>

namespace fgpu::image {

void ImageJob::check_building() const {
  if (state_ != State::building) {
    fail(Status::invalid_argument, "the job has already been submitted; make a new one");
  }
}

void ImageJob::add(Output output) {
  check_building();
  outputs_.push_back(std::move(output));
}

void ImageJob::set_timeout(std::uint32_t timeout_ms) {
  check_building();
  if (timeout_ms == 0) {
    fail(Status::invalid_argument, "a job's timeout must be at least 1 ms");
  }
  timeout_ms_ = timeout_ms;
}

std::shared_ptr<ImageJob::Attempt> ImageJob::build_attempt(bool may_decode_on_device) const {
  auto attempt = std::make_shared<Attempt>(may_decode_on_device);
  fgpu_job* job = attempt->plan.job();
  if (timeout_ms_ != 0) {
    check_call(fgpu_job_set_timeout(job, timeout_ms_));
  }
  std::vector<NodePointer> nodes;
  nodes.reserve(outputs_.size());
  for (const Output& output : outputs_) {
    nodes.push_back(output.node);
  }
  const std::vector<fgpu_array> made = attempt->plan.make(nodes);
  attempt->downloads.resize(outputs_.size());
  for (std::size_t at = 0; at < outputs_.size(); ++at) {
    const std::optional<HeldArray>& destination = outputs_[at].destination;
    if (!destination) {
      attempt->downloads[at] = SharedBytes(made[at].count);
    }
    const fgpu_array to = destination ? destination->get() : on_host(attempt->downloads[at].bytes());
    check_call(fgpu_job_copy(job, &to, &made[at]));
    if (destination) {
      attempt->plan.note_shared_state();
    }
  }
  return attempt;
}

bool ImageJob::submit(std::int64_t wait_ms) {
  if (state_ != State::submitting) {
    check_building();
  }
  try {
    if (state_.exchange(State::submitting) == State::building) {
      attempt_ = build_attempt(true);
    }
    Plan::Submitted submitted = attempt_->plan.submit(wait_ms);
    if (submitted == Plan::Submitted::in_vain) {
      attempt_ = build_attempt(false);
      submitted = attempt_->plan.submit(wait_ms);
    }
    if (submitted == Plan::Submitted::not_yet) {
      return false;
    }
  } catch (const std::exception&) {
    attempt_.reset();
    error_ = current_error();
    state_ = State::ended;
    throw;
  }
  submitter_ = ::getpid();
  state_ = State::submitted;
  return true;
}

std::shared_ptr<ImageJob::Attempt> ImageJob::submitted_attempt() {
  if (submitter_ == 0) {
    fail(Status::invalid_argument, "the job has not been submitted");
  }
  if (submitter_ != ::getpid()) {
    fail(Status::lost, "the job was submitted before a fork, so its result goes to the parent");
  }
  const std::lock_guard lock(mutex_);
  return attempt_;
}

bool ImageJob::wait(std::int64_t wait_ms) {
  while (state_ != State::ended) {
    const std::shared_ptr<Attempt> attempt = submitted_attempt();
    const fgpu_status status = fgpu_job_wait(attempt->plan.job(), wait_ms);
    if (status == FGPU_PENDING) {
      return false;
    }
    const std::lock_guard lock(mutex_);
    if (state_ == State::ended || attempt != attempt_) {
      continue;
    }
    if (attempt->plan.decodes_on_device() && (status == FGPU_BAD_IMAGE || status == FGPU_NOT_FOUND)) {
      try_with_own_decoder();
    } else {
      finish(status);
    }
  }
  if (error_) {
    throw Error(error_->status(), error_->what());
  }
  return true;
}

/// So that a file gives the same picture, or the same error, whatever the device makes of it.
void ImageJob::try_with_own_decoder() {
  try {
    const std::shared_ptr<Attempt> again = build_attempt(false);
    again->plan.submit(FGPU_FOREVER);
    attempt_ = again;
  } catch (const std::exception&) {
    error_ = current_error();
    attempt_->downloads.clear();
    state_ = State::ended;
  }
}

void ImageJob::finish(fgpu_status status) {
  try {
    check_call(status);
    for (std::size_t at = 0; at < outputs_.size(); ++at) {
      const Output& output = outputs_[at];
      results_.push_back(output.finish ? output.finish(attempt_->downloads[at].bytes()) : Bytes());
    }
  } catch (const std::exception&) {
    error_ = current_error();
  }
  attempt_->downloads.clear();
  state_ = State::ended;
}

int ImageJob::descriptor() {
  int number = -1;
  check_call(fgpu_job_descriptor(submitted_attempt()->plan.job(), &number));
  return number;
}

ByteView ImageJob::result(std::size_t output) const {
  if (state_ != State::ended || error_) {
    fail(Status::invalid_argument, "a job has results only once a wait has seen it succeed");
  }
  if (output >= results_.size()) {
    fail(Status::invalid_argument, "the job has {} outputs, so there is no output {}", results_.size(),
         output);
  }
  return results_[output];
}

}  // namespace fgpu::image
