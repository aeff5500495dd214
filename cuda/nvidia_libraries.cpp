#include "cuda/nvidia_libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>

#include "protocol/error.hpp"

namespace fgpu::cuda {

namespace fs = std::filesystem;

SharedLibrary::SharedLibrary(const std::string& file)
    : handle_(::dlopen(file.c_str(), RTLD_LAZY), &::dlclose) {
  if (!handle_) {
    fail(Status::unavailable, "{}", ::dlerror());
  }
}

fs::path SharedLibrary::path() const {
  const link_map* map = nullptr;
  check(::dlinfo(handle_.get(), RTLD_DI_LINKMAP, static_cast<void*>(&map)), "locate a library");
  return map->l_name;
}

void* SharedLibrary::address(const std::string& name) const {
  void* const found = ::dlsym(handle_.get(), name.c_str());
  if (found == nullptr) {
    fail(Status::unavailable, "{} has no function {}", path().string(), name);
  }
  return found;
}

std::array<int, 2> major_versions() { return {FORKGPU_CUDA_MAJOR, FORKGPU_CUDA_MAJOR == 12 ? 13 : 12}; }

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

std::vector<Prefixes> places_to_look() {
  std::vector<Prefixes> places;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* value = std::getenv(variable); value != nullptr && value[0] == '/') {
      places.push_back({value});
    }
  }
  // Only in Python's folders: anyone could leave a library in another one above us, such as /tmp.
  for (fs::path above = fs::read_symlink("/proc/self/exe"); above.has_relative_path();
       above = above.parent_path()) {
    if (above.filename() == "site-packages" || above.filename() == "dist-packages") {
      const fs::path nvidia = above / "nvidia";
      places.push_back({nvidia / "cu13"});
      places.push_back({nvidia / "cuda_nvrtc", nvidia / "nvjitlink", nvidia / "cuda_runtime",
                        nvidia / "cuda_nvcc", nvidia / "cuda_cccl", nvidia / "curand", nvidia / "cublas",
                        nvidia / "nvjpeg"});
    }
  }
  places.push_back({FORKGPU_CUDA_ROOT});
  if (places.back().front() != "/usr/local/cuda") {
    places.push_back({"/usr/local/cuda"});
  }
  places.emplace_back();
  return places;
}

std::string find_library(const Prefixes& prefixes, const std::string& name) {
  for (const fs::path& prefix : prefixes) {
    for (const char* folder : {"lib64", "lib"}) {
      if (is_there(prefix / folder / name)) {
        return prefix / folder / name;
      }
    }
  }
  return {};
}

}  // namespace fgpu::cuda
