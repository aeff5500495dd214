#include "tools/bench/rounds.hpp"

#include "protocol/error.hpp"
#include "tools/bench/run.hpp"

namespace fgpu::bench {
namespace {

/// Time for every member to hear of a round before it starts.
constexpr auto kNotice = std::chrono::milliseconds(20);
constexpr double kWarmUpSeconds = 0.1;

struct Round {
  std::vector<double> latencies_us;
  double seconds = 0;
  /// The sum of each member's jobs over its own time.
  double members_per_second = 0;
};

Round run_round(Crew& crew, int members, double seconds) {
  const Clock::duration length = Options::from_seconds(seconds);
  const TimePoint start = Clock::now() + kNotice;
  const Json request{{"do", "run"}, {"start_ns", to_ns(start)}, {"stop_ns", to_ns(start + length)}};
  Round round;
  for (const Json& answer : crew.ask(members, request, length)) {
    if (!answer.value("checked", false) || answer.at("latencies_ns").empty()) {
      fail(Status::internal, "a worker ran no checked job");
    }
    for (const Json& latency_ns : answer.at("latencies_ns")) {
      round.latencies_us.push_back(latency_ns.get<double>() / 1e3);
    }
    const double took_seconds = std::chrono::duration<double>(from_ns(answer.at("end_ns")) - start).count();
    round.seconds = std::max(round.seconds, took_seconds);
    round.members_per_second += static_cast<double>(answer.at("latencies_ns").size()) / took_seconds;
  }
  return round;
}

}  // namespace

Json measure_rate(Crew& crew, int members, const Options& options, const std::vector<pid_t>& watched,
                  Jobs jobs) {
  run_round(crew, members, std::min(options.seconds, kWarmUpSeconds));
  std::vector<double> rates;
  Round all;
  const double cpu_before = cpu_seconds(watched);
  for (int i = 0; i < options.repeat; ++i) {
    const Round round = run_round(crew, members, options.seconds);
    rates.push_back(jobs == Jobs::slow ? round.members_per_second
                                       : static_cast<double>(round.latencies_us.size()) / round.seconds);
    all.latencies_us.insert(all.latencies_us.end(), round.latencies_us.begin(), round.latencies_us.end());
    all.seconds += round.seconds;
  }
  const double median = percentile(rates, 0.5);
  Json result{{"jobs_per_second", median},
              {"spread", (percentile(rates, 1) - percentile(rates, 0)) / median},
              {"rounds_jobs_per_second", rates},
              {"jobs", all.latencies_us.size()},
              {"p50_us", percentile(all.latencies_us, 0.5)},
              {"p99_us", percentile(all.latencies_us, 0.99)},
              {"checked", true}};
  if (!watched.empty()) {
    result["broker_cores"] = (cpu_seconds(watched) - cpu_before) / all.seconds;
  }
  return result;
}

}  // namespace fgpu::bench
