#include "client-lib/core/link.hpp"

#include <poll.h>

#include "client-lib/core/autostart.hpp"

namespace fgpu::client {
namespace {

constexpr int kConnectAttempts = 5;
constexpr std::chrono::microseconds kCheckInterval{200};

std::shared_ptr<Link> attach(Lifeline& lifeline, const Settings& settings, std::uint64_t generation,
                             std::uint64_t process) {
  wire::HelloT hello;
  hello.process = process;
  hello.device = settings.wanted_device();
  wire::ReplyT reply = lifeline.ask(std::move(hello), kRequestTimeout);
  wire::AttachedT* attached = reply.body.AsAttached();
  if (attached == nullptr || !attached->device) {
    fail(Status::internal, "the broker's answer to a hello names no device");
  }
  const RingLayout layout(attached->ring_bytes, attached->max_jobs_in_flight);
  std::vector<Descriptor> descriptors = lifeline.receive_descriptors(attached->has_engine_pidfd ? 3 : 2);
  return std::make_shared<Link>(std::move(lifeline), std::move(*attached), generation, layout,
                                std::move(descriptors));
}

}  // namespace

std::shared_ptr<Link> Link::connect(const Settings& settings, std::uint64_t generation,
                                    std::uint64_t process) {
  const BrokerFolder folder = find_broker_folder(settings.dir);
  for (int attempt = 1;; ++attempt) {
    Descriptor socket = reach_broker(folder, settings);
    const Descriptor watched = duplicate(socket.get());
    try {
      Lifeline lifeline(folder, std::move(socket));
      return attach(lifeline, settings, generation, process);
    } catch (const Error& error) {
      // The broker or engine that we reached may have been on its way out.
      const bool it_went = error.status() == Status::lost ||
                           (error.status() == Status::unavailable && has_hung_up(watched.get()));
      if (!it_went || attempt == kConnectAttempts) {
        throw;
      }
    }
  }
}

Link::Link(Lifeline lifeline, wire::AttachedT attached, std::uint64_t generation, const RingLayout& layout,
           std::vector<Descriptor> descriptors)
    : lifeline_(std::move(lifeline)),
      attached_(std::move(attached)),
      generation_(generation),
      doorbell_(std::move(descriptors[1])),
      engine_pidfd_(attached_.has_engine_pidfd ? std::move(descriptors[2]) : Descriptor()),
      ring_(descriptors[0].get(), layout.size_bytes()),
      header_(RingLayout::header(ring_.bytes())),
      jobs_(header_.jobs, layout.jobs(ring_.bytes())),
      completions_(header_.completions, layout.completions(ring_.bytes())) {}

bool Link::suits(const Settings& settings) const {
  return find_broker_folder(settings.dir).path == lifeline_.folder().path &&
         device_satisfies(device().device, settings.wanted_device());
}

bool Link::is_due_a_check(TimePoint now) {
  const bool is_due =
      now - checked_at_ >= kCheckInterval || header_.jobs.reader_asleep.load(std::memory_order_relaxed) != 0;
  if (is_due) {
    checked_at_ = now;
  }
  return is_due;
}

bool Link::await_engine_exit(TimePoint deadline) const {
  return engine_pidfd_.get() < 0 || poll_until(engine_pidfd_.get(), POLLIN, deadline);
}

void Link::close_engine_pidfd() {
  // Before Linux 6.9 it has one inode with every epoll set and eventfd, so it is ours only if the doorbell
  // is.
  if (doorbell() < 0) {
    engine_pidfd_.forget();
  }
  engine_pidfd_.reset();
}

void Link::disown() {
  close_engine_pidfd();
  lifeline_.close();
  doorbell_.reset();
  ring_ = Mapping();
}

}  // namespace fgpu::client
