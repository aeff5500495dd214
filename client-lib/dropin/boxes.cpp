#include <algorithm>
#include <cstring>

#include "client-lib/dropin/copies.hpp"
#include "client-lib/dropin/kept_memory.hpp"

// 2-D and 3-D copies and memsets.
namespace fgpu::dropin {
namespace {

/// One side of a box.
struct Pitched {
  Memory memory;
  std::size_t row_bytes;
  std::size_t slice_bytes;
};

/// Whole rows of one slice, or whole slices.
struct Piece {
  std::size_t y;
  std::size_t z;
  fgpu_box box;
};

std::size_t span_of(const fgpu_box& box, std::size_t row_bytes, std::size_t slice_bytes) {
  return product(box.depth - 1, slice_bytes) + product(box.height - 1, row_bytes) +
         product(box.width_bytes, 1);
}

std::size_t size_of(const fgpu_box& box) { return box.width_bytes * box.height * box.depth; }

/// A pitch or a height of 0 stands for the box's own.
Pitched pitched(const Side3D& side, const fgpu_box& box) {
  const std::size_t row_bytes = side.pitch_bytes != 0 ? side.pitch_bytes : box.width_bytes;
  const std::size_t rows = side.height != 0 ? side.height : box.height;
  if ((row_bytes < box.width_bytes && (box.height > 1 || box.depth > 1)) ||
      (rows < box.height && box.depth > 1)) {
    throw Refusal(Result::invalid_value,
                  "a pitch is less than the width, or a slice has fewer rows than the height");
  }
  const std::size_t slice_bytes = product(rows, row_bytes);
  const std::size_t offset_bytes =
      product(side.z, slice_bytes) + product(side.y, row_bytes) + product(side.x_bytes, 1);
  const std::size_t size_bytes = span_of(box, row_bytes, slice_bytes);
  switch (side.type) {
    case MemoryType::host:
      return {Memory::on_host(&result_at(static_cast<std::uint8_t*>(side.host)) + offset_bytes, size_bytes),
              row_bytes, slice_bytes};
    case MemoryType::device:
      return {Memory::at_address(side.device + offset_bytes, size_bytes), row_bytes, slice_bytes};
    case MemoryType::unified:
      // PyCUDA puts a unified address in the host's field.
      return {Memory::unified(
                  (side.device != 0 ? side.device : reinterpret_cast<Address>(side.host)) + offset_bytes,
                  size_bytes),
              row_bytes, slice_bytes};
    case MemoryType::array:
      refuse_unsupported("cuMemcpy2D or cuMemcpy3D with a CUDA array");
  }
  throw Refusal(Result::invalid_value, "a memory type is unknown");
}

std::vector<Piece> pieces_of(const fgpu_box& box) {
  const std::size_t rows = std::max<std::size_t>(kChunkBytes / box.width_bytes, 1);
  const std::size_t slices = std::max<std::size_t>(rows / box.height, 1);
  std::vector<Piece> pieces;
  for (std::size_t z = 0; z < box.depth; z += slices) {
    for (std::size_t y = 0; y < box.height; y += rows) {
      pieces.push_back(
          {y, z, {box.width_bytes, std::min(rows, box.height - y), std::min(slices, box.depth - z)}});
    }
  }
  return pieces;
}

fgpu_strided strided(const Pitched& side, const Piece& piece) {
  const std::size_t offset_bytes = piece.z * side.slice_bytes + piece.y * side.row_bytes;
  return {side.memory.part(offset_bytes, side.memory.size_bytes() - offset_bytes), side.row_bytes,
          side.slice_bytes};
}

/// A piece with no gaps, in shared memory.
struct Packed {
  explicit Packed(const fgpu_box& box)
      : memory(make<void>(fgpu_shared_alloc, size_of(box))),
        side{{.host = memory.get(), .count = size_of(box)}, box.width_bytes, box.width_bytes * box.height} {}

  Owned<void> memory;
  fgpu_strided side;
};

void copy_on_host(const fgpu_strided& to, const fgpu_strided& from, const fgpu_box& box) {
  for (std::size_t z = 0; z < box.depth; ++z) {
    for (std::size_t y = 0; y < box.height; ++y) {
      const auto row_of = [&](const fgpu_strided& side) {
        return static_cast<std::uint8_t*>(side.array.host) + z * side.slice_bytes + y * side.row_bytes;
      };
      std::memmove(row_of(to), row_of(from), box.width_bytes);
    }
  }
}

Owned<fgpu_job> box_job(const fgpu_strided& to, const fgpu_strided& from, const fgpu_box& box) {
  Owned<fgpu_job> job = new_job();
  check(fgpu_job_copy_strided(job.get(), &to, &from, &box));
  return job;
}

void upload_box(const Pitched& to, const Pitched& from, const fgpu_box& box, Order order) {
  const std::vector<Piece> pieces = pieces_of(box);
  for (const Piece& piece : pieces) {
    const Packed packed(piece.box);
    copy_on_host(packed.side, strided(from, piece), piece.box);
    Owned<fgpu_job> job = box_job(strided(to, piece), packed.side, piece.box);
    if (&piece != &pieces.back()) {
      submit(job.get());
    } else {
      finish_copy(std::move(job), to.memory, from.memory, order);
    }
  }
}

void download_box(const Pitched& to, const Pitched& from, const fgpu_box& box) {
  const std::vector<Piece> pieces = pieces_of(box);
  std::deque<std::pair<Packed, Owned<fgpu_job>>> under_way;
  begin_wait();
  for (std::size_t done = 0; done < pieces.size(); ++done, under_way.pop_front()) {
    while (under_way.size() < std::min(kChunksAhead, pieces.size() - done)) {
      const Piece& next = pieces[done + under_way.size()];
      auto& [packed, job] = under_way.emplace_back(Packed(next.box), nullptr);
      job = box_job(packed.side, strided(from, next), next.box);
      submit(job.get());
    }
    check(fgpu_job_wait(under_way.front().second.get(), FGPU_FOREVER));
    copy_on_host(strided(to, pieces[done]), under_way.front().first.side, pieces[done].box);
  }
  end_wait();
}

void copy_box(const Copy3D& copy, Order order) {
  const fgpu_box box{copy.width_bytes, copy.height, copy.depth};
  if (box.width_bytes == 0 || box.height == 0 || box.depth == 0) {
    return;
  }
  const Pitched to = pitched(copy.to, box);
  const Pitched from = pitched(copy.from, box);
  if (to.memory.size_bytes() == size_of(box) && from.memory.size_bytes() == size_of(box)) {
    copy_linear(to.memory, from.memory, order);
    return;
  }
  find_stream(order.stream);
  const Piece all{0, 0, box};
  if (to.memory.is_ordinary() && from.memory.host() != nullptr) {
    wait_for_all(FGPU_FOREVER);
    copy_on_host(strided(to, all), strided(from, all), box);
  } else if (to.memory.is_ordinary()) {
    download_box(to, from, box);
  } else if (from.memory.is_ordinary()) {
    upload_box(to, from, box, order);
  } else {
    finish_copy(box_job(strided(to, all), strided(from, all), box), to.memory, from.memory, order);
  }
  // All but the padding of a pitched allocation.
  after_copy(to.memory, from.memory,
             to.memory.size_bytes() + to.row_bytes > fgpu_buffer_size(to.memory.whole().buffer));
}

Result box_call(const Copy3D* copy, Order order = {}) {
  return call_in_context([&] { copy_box(result_at(copy), order); });
}

Result box_call(const Copy2D* copy, Order order = {}) {
  const auto in_3d = [](const Side2D& side) {
    return Side3D{side.x_bytes, side.y,      0,          0, side.type,
                  side.host,    side.device, side.array, 0, side.pitch_bytes};
  };
  return call_in_context([&] {
    copy_box({in_3d(result_at(copy).from), in_3d(copy->to), copy->width_bytes, copy->height, 1}, order);
  });
}

template <typename Element>
Result fill_box_call(Address to, std::size_t pitch_bytes, Element value, std::size_t width,
                     std::size_t height, Handle stream = 0) {
  return call_in_context([&] {
    const fgpu_box box{product(width, sizeof value), height, 1};
    if (width == 0 || height == 0) {
      return;
    }
    const Memory memory = Memory::at_address(to, span_of(box, pitch_bytes, 0));
    if (height == 1 || pitch_bytes == box.width_bytes) {
      fill_linear(memory, value, sizeof value, stream);
      return;
    }
    const fgpu_strided target{as_elements(memory, sizeof value), pitch_bytes};
    Owned<fgpu_job> job = new_job();
    check(fgpu_job_fill_strided(job.get(), &target, &value, &box));
    queue(std::move(job), stream);
    after_write(memory.start(), memory.whole().buffer, false);
  });
}

}  // namespace
}  // namespace fgpu::dropin

using namespace fgpu::dropin;

FGPU_DRIVER cuMemcpy2D_v2(const Copy2D* copy) { return box_call(copy); }
FGPU_DRIVER cuMemcpy2DUnaligned_v2(const Copy2D* copy) { return box_call(copy); }
FGPU_DRIVER cuMemcpy2DAsync_v2(const Copy2D* copy, Handle stream) { return box_call(copy, {stream, true}); }
FGPU_DRIVER cuMemcpy3D_v2(const Copy3D* copy) { return box_call(copy); }
FGPU_DRIVER cuMemcpy3DAsync_v2(const Copy3D* copy, Handle stream) { return box_call(copy, {stream, true}); }
FGPU_DRIVER cuMemcpy3DPeer(const Copy3D* copy) { return box_call(copy); }
FGPU_DRIVER cuMemcpy3DPeerAsync(const Copy3D* copy, Handle stream) { return box_call(copy, {stream, true}); }

FGPU_DRIVER cuMemsetD2D8_v2(Address to, std::size_t pitch_bytes, std::uint8_t value, std::size_t width,
                            std::size_t height) {
  return fill_box_call(to, pitch_bytes, value, width, height);
}

FGPU_DRIVER cuMemsetD2D8Async(Address to, std::size_t pitch_bytes, std::uint8_t value, std::size_t width,
                              std::size_t height, Handle stream) {
  return fill_box_call(to, pitch_bytes, value, width, height, stream);
}

FGPU_DRIVER cuMemsetD2D16_v2(Address to, std::size_t pitch_bytes, std::uint16_t value, std::size_t width,
                             std::size_t height) {
  return fill_box_call(to, pitch_bytes, value, width, height);
}

FGPU_DRIVER cuMemsetD2D16Async(Address to, std::size_t pitch_bytes, std::uint16_t value, std::size_t width,
                               std::size_t height, Handle stream) {
  return fill_box_call(to, pitch_bytes, value, width, height, stream);
}

FGPU_DRIVER cuMemsetD2D32_v2(Address to, std::size_t pitch_bytes, std::uint32_t value, std::size_t width,
                             std::size_t height) {
  return fill_box_call(to, pitch_bytes, value, width, height);
}

FGPU_DRIVER cuMemsetD2D32Async(Address to, std::size_t pitch_bytes, std::uint32_t value, std::size_t width,
                               std::size_t height, Handle stream) {
  return fill_box_call(to, pitch_bytes, value, width, height, stream);
}
