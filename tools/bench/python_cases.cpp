#include <array>

#include "protocol/error.hpp"
#include "tools/bench/cases.hpp"
#include "tools/bench/python_member.hpp"
#include "tools/bench/rounds.hpp"

namespace fgpu::bench {
namespace {

constexpr const char* kTask =
    "python-* shifts the colour of uint8 RGB in place, at 320x256 and 1080p. CuPy has a context per worker.";

struct PythonCase {
  const char* name;
  int width;
  int height;
  /// Else as many as the options say.
  bool one_worker = false;
};

constexpr std::array kCases{PythonCase{"python-small", 320, 256}, PythonCase{"python-large", 1920, 1080}};

constexpr std::array kPycudaCases{
    PythonCase{"pycuda-small", 320, 256}, PythonCase{"pycuda-large", 1920, 1080},
    PythonCase{"pycuda-small-1", 320, 256, true}, PythonCase{"pycuda-large-1", 1920, 1080, true}};

/// A contender. python/LIBRARY_ways.py has its code.
struct Way {
  const char* name;
  /// A round's length, as a part of --seconds. Those that no target depends on are brief.
  double round_part;
  const char* method;
};

constexpr std::array kForkgpuWays{
    Way{"forkgpu", 1, "InOut(pixels, dtype=np.float32) on an ordinary array"},
    Way{"forkgpu-shared", 0.5, "the same call on an array from shared_empty"},
};

constexpr std::array kCupyWays{
    Way{"cupy-user", 1,
        "an ordinary array: astype(float32), asarray, kernel, get, then rint and clip in place, and a cast "
        "back"},
    Way{"cupy-best", 0.5, "an ordinary array, copied to pinned memory and back around cupy-pinned"},
    Way{"cupy-pinned", 0.5,
        "pixels that stay pinned, buffers made once, own stream: bytes up, widen, kernel, narrow, bytes "
        "down, "
        "one wait"},
};

constexpr std::array kPycudaWays{
    Way{"pycuda", 1, "float32 pixels: mem_alloc, memcpy_htod, kernel, memcpy_dtoh, free; a context each"}};
constexpr std::array kStandInWays{Way{"forkgpu-run", 1, "the same program under forkgpu run"}};

struct Library {
  const char* name;
  std::span<const PythonCase> cases;
  std::span<const Way> ways;
  bool brokered;
  bool needs_gpu;
  /// Its workers start through `forkgpu run`.
  bool stand_in = false;
};

constexpr std::array kLibraries{Library{"forkgpu", kCases, kForkgpuWays, true, false},
                                Library{"cupy", kCases, kCupyWays, false, true},
                                Library{"pycuda", kPycudaCases, kStandInWays, true, true, true},
                                Library{"pycuda", kPycudaCases, kPycudaWays, false, true}};

/// One library's workers. They serve all its ways and cases, because imports and contexts take seconds.
class PythonCrew {
 public:
  /// Throws Absent if something is not installed.
  PythonCrew(Run& run, const Library& library)
      : options_(run.options()),
        crew_(
            options_.workers, [&] { become_python(options_.python, "worker.py", library.stand_in); },
            options_.patience()) {
    const Json request{{"do", "load"}, {"library", library.name}, {"dir", run.broker_folder()}};
    versions_ = present(crew_.ask(options_.workers, request).front()).at("versions");
    if (library.brokered) {
      broker_ = run.start_broker();
    }
  }

  Json measure(const PythonCase& size, const Way& way) {
    const int workers = size.one_worker ? 1 : options_.workers;
    const Json prepared =
        crew_
            .ask(workers,
                 {{"do", "prepare"}, {"way", way.name}, {"width", size.width}, {"height", size.height}})
            .front();
    Options timing = options_;
    timing.seconds *= way.round_part;
    Json result{{"size_bytes", prepared.at("size_bytes")},
                {"workers", workers},
                {"task", kTask},
                {"method", way.method},
                {"versions", versions_},
                {"round_seconds", timing.seconds}};
    result.update(measure_rate(crew_, workers, timing, broker_ ? broker_->pids() : std::vector<pid_t>()));
    return result;
  }

 private:
  const Options& options_;
  /// Before the crew, so that it outlives its clients.
  std::unique_ptr<OwnBroker> broker_;
  Crew crew_;
  std::string versions_;
};

void run_library(Run& run, const Library& library) {
  std::string why_not = library.needs_gpu ? run.why_no_peers() : "";
  std::unique_ptr<PythonCrew> crew;
  for (const PythonCase& size : library.cases) {
    if (!run.options().wants(size.name)) {
      continue;
    }
    for (const Way& way : library.ways) {
      if (!why_not.empty()) {
        run.skip(size.name, way.name, why_not);
        continue;
      }
      const bool succeeded = run.record(size.name, way.name, [&] {
        if (!crew) {
          why_not = fmt::format("{} did not start", library.name);
          crew = std::make_unique<PythonCrew>(run, library);
          why_not.clear();
        }
        return crew->measure(size, way);
      });
      if (!succeeded) {
        crew.reset();
      }
      if (const Json& result = run.report().at("results").back(); result.at("state") == "skipped") {
        why_not = result.at("reason");
      }
    }
  }
}

}  // namespace

std::vector<std::string> python_case_names() {
  std::vector<std::string> names(kCases.size());
  std::ranges::transform(kCases, names.begin(), &PythonCase::name);
  std::ranges::transform(kPycudaCases, std::back_inserter(names), &PythonCase::name);
  return names;
}

void run_python_cases(Run& run) {
  for (const Library& library : kLibraries) {
    run_library(run, library);
  }
}

}  // namespace fgpu::bench
