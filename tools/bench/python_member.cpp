#include "tools/bench/python_member.hpp"

#include <cstdlib>

#include "protocol/error.hpp"
#include "tools/bench/run.hpp"

namespace fgpu::bench {

void become_python(const std::string& python, const char* script, bool stand_in) {
  // Only the checks use BLAS, and its idle threads would spin beside the workers.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): a forked child has one thread.
  check(::setenv("OPENBLAS_NUM_THREADS", "1", 1), "limit NumPy's threads");
  try {
    std::vector<std::string> command{python, "-B", own_folder() / "forkgpu-bench-python" / script};
    if (stand_in) {
      command.insert(command.begin(), {own_folder() / "../../bin/forkgpu", "run", "--"});
    }
    exec(command);
  } catch (const Error& error) {
    serve({{"load", [&](const Json& /*request*/) {
              return Json{{"absent", fmt::format("{}; see --python", error.what())}};
            }}});
  }
}

Json present(Json answer) {
  if (answer.contains("absent")) {
    throw Absent(answer.at("absent").get<std::string>());
  }
  return answer;
}

}  // namespace fgpu::bench
