// Notices and replies as the client decodes and uses them. The first reply answers Hello, and the others
// LoadModule. Only the transport is replaced: a ZeroMQ context for each would take most of the time.
#include <deque>

#include "client-lib/core/arguments.hpp"
#include "client-lib/core/autostart.hpp"
#include "client-lib/core/module.hpp"
#include "protocol/control_exchange.hpp"
#include "protocol/doorbell.hpp"
#include "tests/fuzz/harness.hpp"

namespace fgpu {
namespace {

std::vector<ByteView> notices;
/// Those not yet given.
std::deque<Bytes> replies;

}  // namespace

std::mutex& zmq_context_mutex() {
  static std::mutex mutex;
  return mutex;
}

wire::ReplyT control_exchange(const BrokerFolder&, wire::RequestT, TimePoint, const std::function<bool()>&) {
  if (replies.empty()) {
    fail(Status::unavailable, "the broker has gone");
  }
  const Bytes reply = std::move(replies.front());
  replies.pop_front();
  return read_reply(reply);
}

Descriptor client::reach_broker(const BrokerFolder&, const Settings&) {
  const auto [doorbell, engine_end] = make_doorbell();
  const Descriptor ring = make_sealed_memory("ring", 1 << 20);
  auto [lifeline, broker_end] = make_packet_pair();
  for (const ByteView notice : notices) {
    send_packet(broker_end.get(), notice, std::array{ring.get(), doorbell.get(), doorbell.get()});
  }
  return std::move(lifeline);
}

namespace fuzz {
namespace {

wire::AttachedT attached() {
  wire::AttachedT reply;
  reply.device = std::make_unique<wire::DeviceInfoT>();
  reply.device->device = "cpu";
  reply.ring_bytes = 16 << 10;
  reply.has_engine_pidfd = true;
  reply.max_jobs_in_flight = 4;
  reply.max_program_bytes = 1 << 20;
  return reply;
}

wire::ModuleReadyT module_ready() {
  wire::ModuleReadyT reply;
  reply.description = std::make_unique<wire::DescriptionT>();
  reply.loaded = std::make_unique<wire::LoadedModuleT>();
  for (const char* name : {"ns::scale<float>", "shift"}) {
    wire::KernelT& kernel = *reply.description->kernels.emplace_back(std::make_unique<wire::KernelT>());
    kernel.symbol = kernel.name = name;
    for (const auto kind : {wire::ParameterKind::pointer, wire::ParameterKind::value}) {
      wire::ParameterT& parameter = *kernel.parameters.emplace_back(std::make_unique<wire::ParameterT>());
      parameter.offset_bytes = std::exchange(kernel.parameter_bytes, kernel.parameter_bytes + 8);
      parameter.size_bytes = 8;
      parameter.kind = kind;
      parameter.dtype = Dtype::i64;
      parameter.type_name = "long";
    }
    reply.loaded->kernels.emplace_back(1024, 0);
    reply.loaded->kernel_attributes.push_back(std::make_unique<wire::KernelAttributesT>());
  }
  reply.description->variables.emplace_back(std::make_unique<wire::VariableT>())->name = "ns::table";
  reply.loaded->initial_fingerprints = {1};
  reply.loaded->variable_addresses = {256};
  return reply;
}

void use_kernel(const client::Catalog& catalog, const std::string& name) {
  const std::uint32_t index = catalog.find_kernel(name);
  require(index < catalog.loaded.kernels.size(), "every kernel has limits");
  std::array<std::uint8_t, 8> value{};
  const client::Array array({.host = value.data(), .count = 1, .dtype = FGPU_INT64}, nullptr, "argument");
  const std::array<client::Argument, 2> arguments{
      {{FGPU_IN, array, Dtype::i64}, {FGPU_VALUE, array, Dtype::i64}}};
  const wire::KernelT& kernel = *catalog.description.kernels[index];
  client::check_arguments(kernel, arguments);
  for (const auto& parameter : kernel.parameters) {
    require(parameter->offset_bytes + value.size() <= kernel.parameter_bytes, "checked arguments fit");
  }
}

void use_link(client::Link& link) {
  Bytes record(100);
  static_cast<void>(link.jobs().write(record));
  require(link.jobs().max_record_bytes() < 1 << 20, "a job lies inside the ring");
  require(!link.completions().read(record), "a new ring is empty");

  client::Module module{wire::ProgramT()};
  while (!replies.empty()) {
    module.binding = {};
    module.adopt(link, module.request_load(link));
    accepted([&] { use_kernel(*module.catalog, "scale"); });
    accepted([&] { use_kernel(*module.catalog, "shift"); });
    accepted([&] { static_cast<void>(module.catalog->find_variable("table")); });
  }
}

}  // namespace

std::vector<Conversation> seeds() {
  wire::ReplyT refusal;
  refusal.status = Status::lost;
  refusal.message = "the engine ended";
  const Bytes hello = encode_in_full(wrap<wire::ReplyT>(attached()));
  const Bytes load = encode_in_full(wrap<wire::ReplyT>(module_ready()));
  wire::GoodbyeT farewell;
  farewell.status = Status::lost;
  farewell.message = "the engine ended";
  farewell.suspects = {{1, wire::Suspicion::strong}};
  const Bytes goodbye = for_lifeline(farewell);
  const Bytes welcome = for_lifeline(wire::WelcomeT());
  const Bytes descriptors = for_lifeline(wire::DescriptorsT());
  return {{goodbye},
          {welcome, descriptors, hello, for_lifeline(wire::PingT()), goodbye},
          {welcome, descriptors, hello, load},
          {welcome, descriptors, encode_in_full(refusal), hello, load, load},
          {welcome, descriptors, hello, encode_in_full(wrap<wire::ReplyT>(wire::SegmentReadyT()))},
          {welcome, encode_in_full(wrap<wire::ReplyT>(wire::StatusReportT()))}};
}

void converse(const Conversation& messages) {
  notices.clear();
  replies.clear();
  for (const Bytes& message : messages) {
    if (as_text(message).starts_with(kLifeline)) {
      notices.push_back(ByteView(message).subspan(kLifeline.size()));
    } else {
      replies.push_back(message);
    }
  }
  accepted([] {
    const std::shared_ptr<client::Link> link =
        client::Link::connect({.dir = "/nowhere", .device = "auto"}, 1, 1);
    accepted([&] { use_link(*link); });
    if (const auto& goodbye = link->lifeline().await_goodbye(Clock::now())) {
      throw Error(goodbye->status, goodbye->message);
    }
  });
}

}  // namespace fuzz
}  // namespace fgpu
