// Launches the four stages, and sizes their queues. Keep one for each draw of a frame: it remembers what that needed.
// Its templates hold kernels, so include it from a .cu file.
#pragma once

#include "kernels/raster/program.h"
#include "kernels/raster/setup.h"
#include "kernels/raster/statistics.h"
#include "pipelines/compile/kernel_compiler.h"
#include "pipelines/raster/scratch_plan.h"
#include "pipelines/raster/tile_shape.h"

#ifdef WARPLINE_APPROXIMATE
#error "Coverage and depth need exact arithmetic: draw from a plain .cu file, or through KeyDrawer"
#endif

namespace warpline {

enum class Order : u8 { any, input };

// Launches a kernel that reads the tiles of one batch. `resumes` is set if an earlier batch has been drawn.
using FineStage = std::function<void(const raster::Queues&, bool resumes, ScratchPlan::Load expected)>;

// Launches a kernel of the caller's that is built on raster::Setup, for one batch.
using SetupStage = std::function<void(raster::Batch, const raster::Queues&, raster::DirectTarget)>;

template <class Target>
FineStage fine_stage(simt::Stream& stream, std::string_view name, const raster::Frame& frame, const Target& target,
                     const simt::Entry& entry) {
  return [=, &stream, &entry](const raster::Queues& queues, bool resumes, ScratchPlan::Load expected) {
    using Kernel = raster::Fine<Target>;
    const u32 background = resumes ? 0 : expected.background_blocks;
    const u32 tiles = Kernel::blocks_for(expected.bins, expected.crowded_bins, entry.threads / simt::warp_size);
    // Beside long lists the background goes last, where it fills their tail and drives no records out of L2.
    stream.submit(name, entry, {background + tiles, 1, 1},
                  Kernel{frame, queues, target, resumes, background, expected.has_long_lists ? tiles : 0});
  };
}

template <class Target>
FineStage fine_stage(simt::Stream& stream, std::string_view name, const raster::Frame& frame, const Target& target) {
  return fine_stage(stream, name, frame, target, simt::entry_of<raster::Fine<Target>>());
}

// A frame that has been through coarse raster, for any number of fine stages. Valid while the frame is recorded.
struct TiledFrame {
  raster::Frame frame;
  // A single batch is kept. Several go through the first three stages again on each call.
  std::function<void(const FineStage&)> for_each_batch;
  simt::Buffer<raster::Counters> counters;  // of a single batch; otherwise empty

  bool is_one_batch() const { return counters.size() != 0; }
};

class Rasterizer {
 public:
  // Changes the order of the bins' entries, before coarse raster.
  using Reorder = std::function<void(const raster::Queues&)>;

  // Kernels for any but the usual shape, and those that hold a user's shaders, are compiled on first use.
  void configure(TileShape shape, const std::shared_ptr<const UserSource>& user = nullptr);

  // With `reorder`, the frame is one batch whatever memory that takes.
  TiledFrame tile(simt::Stream& stream, const raster::Frame& frame, Order order, const Reorder& reorder = {});

  // The nearest triangle of each sample, in `keys`. The result is the same in either order; `input` takes every
  // triangle through bin, coarse and fine, and needs a draw list whose layout keeps that order.
  template <class VertexShader = raster::PlainVertexShader>
  void draw_visibility(simt::Stream& stream, const raster::Frame& frame, u64 primitives, Order order,
                       raster::DepthKey* keys, const VertexShader& shader = {}) {
    // Only the built-in setup draws several samples, or conservative coverage.
    const bool may_draw = raster::KeepsPositions<VertexShader> || frame.sampling.reach() == 0;
    const Job job{frame, order, choose_direct(frame, primitives, order, may_draw ? keys : nullptr)};
    if (frame.sampling.reach() != 0) {
      run(stream, job, shader, raster::VisibilityTarget<true>{keys});
    } else {
      run(stream, job, shader, raster::VisibilityTarget<false>{keys});
    }
  }

  // The same for clusters that are chosen or made on the device, of which there are at most `frame.cluster_count`. The
  // frame has one sample and no bias. If it `resumes`, the keys are not cleared first.
  void draw_visibility(simt::Stream& stream, const raster::Frame& frame, raster::DepthKey* keys, bool resumes,
                       const SetupStage& setup, const FineStage& fine);

  // The programmable pipeline, in input order. `Program` is a raster::Program.
  template <class Program>
  void draw(simt::Stream& stream, const raster::Frame& frame, Program program) {
    raster::DepthStencil& state = program.depth_stencil;
    // A later batch has to see this one's depth, whether or not the caller keeps it.
    const bool needs_keys = state.keys.samples == nullptr && state.depth_test != raster::Compare::always;
    const auto keys = stream.allocate<raster::DepthKey>(needs_keys ? frame.pixel_count() * frame.sampling.samples : 0);
    if (needs_keys) state.keys.samples = keys.data();

    const Job job{frame, Order::input};
    if (frame.sampling.reach() != 0) {
      run(stream, job, program.vertex, raster::ProgramTarget<true, true, Program>{program});
    } else if (state.used()) {
      run(stream, job, program.vertex, raster::ProgramTarget<false, true, Program>{program});
    } else {
      run(stream, job, program.vertex, raster::ProgramTarget<false, false, Program>{program});
    }
  }

  // Fragments and tile entries for each pixel, and raster::Statistic::count totals.
  void measure(simt::Stream& stream, const raster::Frame& frame, i32* fragments, i32* tile_entries, u64* totals);

 private:
  struct Job {
    raster::Frame frame;
    Order order;
    raster::DirectTarget direct{};
    bool has_only_teams = false;
    bool resumes = false;
    bool sifts = true;
  };
  // The stages that depend on shaders.
  struct Launchers {
    std::function<void(const Job&, raster::Batch, const raster::Queues&)> setup;
    FineStage fine;
    Reorder reorder{};
  };
  struct Cut {
    u32 part_bits, units, batches;
  };
  // Whoever holds this may go on reading the last batch's queues.
  struct Used {
    simt::Buffer<std::byte> memory;
    simt::Buffer<raster::Counters> counters;
  };

  static raster::DirectTarget choose_direct(const raster::Frame& frame, u64 primitives, Order order,
                                            raster::DepthKey* keys);
  void launch_plain_setup(simt::Stream& stream, const Job& job, raster::Batch batch, const raster::Queues& queues);
  static void clear_and_set_up(simt::Stream& stream, const Job& job, raster::Batch batch, const raster::Queues& queues,
                               const Launchers& launch);
  void launch_bin(simt::Stream& stream, const raster::Frame& frame, const raster::Queues& queues, raster::Batch batch,
                  ScratchPlan::Load expected, u32 crowded_share);
  void launch_coarse(simt::Stream& stream, const Job& job, const raster::Queues& queues, ScratchPlan::Load expected);
  void launch_pieces(simt::Stream& stream, const Job& job, const raster::Queues& queues);
  Cut cut_into_batches(simt::Stream& stream, const Job& job, size_t budget);
  Used run_batches(simt::Stream& stream, Job job, const Launchers& launch);

  template <class Kernel, class VertexShader = raster::PlainVertexShader>
  const simt::Entry& entry(simt::Device& device) {
    if constexpr (requires { VertexShader::is_users; }) {
      return with_user_.entry<Kernel>(device);
    } else {
      return shape_ == TileShape{} ? simt::entry_of<Kernel>() : reshaped_.entry<Kernel>(device);
    }
  }

  // A warp for each of `warps`, but no more than the device holds at once.
  template <class Kernel>
  void launch_warps(simt::Stream& stream, std::string_view name, u64 warps, const Kernel& kernel) {
    if (warps == 0) return;
    const simt::Entry& found = entry<Kernel>(stream.device());
    const u64 blocks = divide_up<u64>(warps, Kernel::threads / simt::warp_size);
    stream.submit(name, found, {least<u64>(blocks, stream.device().resident_blocks(found)), 1, 1}, kernel);
  }

  template <class Kernel>
  void submit_setup(simt::Stream& stream, const Kernel& kernel) {
    const u32 blocks = divide_up(kernel.batch.units - kernel.batch.skipped, Kernel::threads / simt::warp_size);
    stream.submit("raster.setup", entry<Kernel, decltype(kernel.shader)>(stream.device()), {blocks, 1, 1}, kernel);
  }

  template <class VertexShader>
  void launch_setup(simt::Stream& stream, const Job& job, raster::Batch batch, const raster::Queues& queues,
                    const VertexShader& shader) {
    if (job.direct.keys != nullptr) {
      submit_setup(stream, raster::Setup<VertexShader, true>{job.frame, batch, queues, job.direct, shader});
    } else {
      submit_setup(stream, raster::Setup<VertexShader, false>{job.frame, batch, queues, {}, shader});
    }
  }

  template <class VertexShader, class Target>
  Launchers launchers(simt::Stream& stream, const raster::Frame& frame, VertexShader shader, Target target) {
    const auto setup = [=, this, &stream](const Job& job, raster::Batch batch, const raster::Queues& queues) {
      if constexpr (raster::KeepsPositions<VertexShader>) {
        launch_plain_setup(stream, job, batch, queues);
      } else {
        launch_setup(stream, job, batch, queues, shader);
      }
    };
    // A frame that is drawn directly has no fine stage, so its kernel is not looked up before it is launched.
    const auto fine = [=, this, &stream](const raster::Queues& queues, bool resumes, ScratchPlan::Load expected) {
      const simt::Entry& found = entry<raster::Fine<Target>, VertexShader>(stream.device());
      fine_stage(stream, "raster.fine", frame, target, found)(queues, resumes, expected);
    };
    return {setup, fine};
  }

  template <class VertexShader, class Target>
  void run(simt::Stream& stream, const Job& job, const VertexShader& shader, const Target& target) {
    run_batches(stream, job, launchers(stream, job.frame, shader, target));
  }

  ScratchPlan plan_;
  TileShape shape_;
  KernelCompiler reshaped_, with_user_;
};

}  // namespace warpline
