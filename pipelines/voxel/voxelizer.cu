#include <utility>

#include "kernels/voxel/carve.h"
#include "kernels/voxel/columns.h"
#include "kernels/voxel/direct.h"
#include "pipelines/voxel/policy.h"
#include "pipelines/voxel/voxelizer.h"

namespace warpline {

const VertexStage& VertexStage::plain() {
  static const VertexStage stage = of(voxel::PlainVertexShader{});
  return stage;
}

struct Voxelizer::Frame {
  Voxelizer& owner;
  simt::Stream& stream;
  const VoxelSubject& subject;
  const VoxelOptions& options;
  GridStore::Opened grid = owner.store_.open(stream, subject.grid().size, options.sparse);
  u64 primitives = subject.draws().primitives();

  bool is_direct(const voxel::Tiling& tiling, u32 turns = 0) const {
    const bool carves = options.mode == VoxelMode::carve;
    if (options.vertices->may_be_huge(subject, tiling)) return false;
    if (!carves && (options.sparse || grid.bits.words.size() > ~0U)) return false;
    if (options.path != VoxelPath::automatic) return options.path == VoxelPath::direct;
    // In a flat grid, a crossing toggles one word, and costs no more than a voxel of a surface.
    const bool is_flat = options.mode == VoxelMode::parity && tiling.size.z <= voxel::tile_side;
    if (options.fills() && !carves && !is_flat) return voxel_policy::stays_in_cache(subject.grid(), true);
    const u32 parcels = owner.binners_[turns].parcels(primitives, tiling.size);
    if (carves) return parcels <= voxel_policy::most_carved_parcels(subject.grid());
    if (options.mode == VoxelMode::thin && parcels > voxel_policy::most_thin_parcels(primitives)) return false;
    if (voxel_policy::stays_in_cache(subject.grid(), false)) return parcels <= voxel_policy::most_parcels;
    return voxel_policy::has_small_triangles(subject.grid(), primitives, parcels);
  }

  static voxel::Tiling whole_depth(ivec3 size) {
    return voxel::Tiling::of(size, {voxel::tile_bits, voxel::tile_bits, std::bit_width<u32>(voxel::max_side)});
  }

  Binner::Job job(const voxel::Tiling& tiling, bool crossings, u32 task_entries = 0, u32 turns = 0) const {
    return {subject.meshes(stream, turns), primitives, tiling, crossings, task_entries};
  }

  Binner::Bins bin(const Binner::Job& job, u32 turns = 0) {
    return owner.binners_[turns].bin(stream, job, [&](const voxel::SetupArguments& arguments) {
      options.vertices->launch_setup(stream, arguments, job.projects_along_z);
    });
  }

  template <class Coverage, class Sink>
  Binner::Bins draw_directly(const voxel::Tiling& tiling, const simt::Buffer<u32>& target, const Sink& sink,
                             u32 turns = 0) {
    Binner::Job direct = job(tiling, Coverage::projects_along_z, 0, turns);
    direct.direct = target;
    Binner::Bins bins = owner.binners_[turns].bin(stream, direct, [&](const voxel::SetupArguments& arguments) {
      stream.launch("voxel.setup", arguments.blocks(),
                    voxel::Setup<voxel::PlainVertexShader, Coverage, Sink>{arguments, {}, sink});
    });
    const voxel::DrawQueued<Coverage, Sink> rest{bins.queues, sink};
    stream.launch("voxel.queued", rest.blocks(), rest);
    return bins;
  }

  template <class Coverage>
  void draw_surface() {
    const voxel::Tiling tiling = grid.writer.bits.tiling;
    if (is_direct(tiling)) {
      draw_directly<Coverage>(tiling, grid.bits.words, voxel::SetInGrid{voxel::GridWords::of(grid.writer.bits)});
      return;
    }
    Binner::Job tiled =
        job(tiling, false, options.sparse ? voxel_policy::sparse_task_entries : voxel_policy::task_entries);
    tiled.unwritten = grid.writer;
    const Binner::Bins bins = bin(tiled);
    const u32 clearing_blocks = options.sparse ? 0 : divide_up(tiling.count(), voxel_policy::most_cleared_tiles);
    options.vertices->by_size(subject, tiling, [&]<class Huge>(Huge) {
      stream.launch("voxel.fine", greatest(bins.queues.task_capacity, clearing_blocks),
                    voxel::FineBits<Coverage, Huge::value>{bins.queues, grid.writer});
    });
  }

  template <class Rule>
  Binner::Bins bin_crossings() {
    return bin(job(voxel::FillColumns<Rule>::tiling_of(grid.bits.size), true));
  }

  template <class Rule>
  void fill(const Binner::Bins& bins, const Rule& rule) {
    options.vertices->by_size(subject, bins.queues.tiling, [&]<class Huge>(Huge) {
      using Kernel = voxel::FillColumns<Rule, Huge::value>;
      stream.launch("voxel.fine", Kernel::blocks_for(grid.writer.bits), Kernel{bins.queues, grid.writer, rule});
    });
  }

  void fill_by_parity() {
    const voxel::Tiling tiling = whole_depth(grid.bits.size);
    if (is_direct(tiling)) {
      draw_directly<voxel::Crossings>(tiling, grid.bits.words,
                                      voxel::ToggleInGrid{voxel::GridWords::of(grid.writer.bits)});
    } else {
      fill(bin_crossings<voxel::ParityRule>(), voxel::ParityRule{});
    }
  }

  void fill_solid() {
    if (!subject.is_oriented()) throw std::logic_error("a solid needs an oriented subject");
    const std::pair key(primitives, grid.bits.size);
    if (std::exchange(owner.crowding_of_, key) != key) owner.crowding_ = Crowding::none;

    // The crossings are found beside the turns.
    const simt::Frontier start = stream.frontier();
    const HeldTurns turns = sum_turns();
    const simt::Frontier summed = std::exchange(stream.frontier(), start);
    if (owner.crowding_ == Crowding::words || subject.boundary().size() > voxel_policy::most_replayed_edges) {
      const Binner::Bins bins = bin_crossings<voxel::WindingRule>();
      simt::merge_into(stream.frontier(), summed);
      return fill(bins, voxel::WindingRule{turns});
    }

    const ivec3 size = grid.bits.size;
    const voxel::Tiling tiling = whole_depth(size);
    const size_t lines = size_t{1} * size.x * size.y;
    const u32 line_words = voxel_policy::line_words(lines, primitives, options.path == VoxelPath::direct);
    const bool by_lines = is_direct(tiling) && line_words != 0 && owner.crowding_ == Crowding::none;
    simt::Buffer<u32> crowded;
    if (by_lines) {
      const auto memory = stream.allocate<u32>(lines * line_words + 4);
      crowded = {{memory.memory(), memory.data() + lines * line_words}, 1};
      const voxel::LineCrossings crossings{memory.data(), line_words, static_cast<u32>(size.x), crowded.data()};
      draw_directly<voxel::Crossings>(tiling, memory, crossings);
      simt::merge_into(stream.frontier(), summed);
      const voxel::FillLines fill_lines{crossings, turns, grid.writer.bits};
      stream.launch("voxel.fine", fill_lines.blocks(), fill_lines);
    } else {
      const Binner::Bins bins = bin_crossings<voxel::NonzeroRule>();
      crowded = {{bins.counters.memory(), &bins.queues.counters->crowded}, 1};
      simt::merge_into(stream.frontier(), summed);
      const voxel::NonzeroRule rule{crowded.data()};
      turns.tiles == nullptr ? fill(bins, rule) : fill(bins, voxel::TurnsRule{rule, turns});
    }
    stream.check(crowded, [&crowding = owner.crowding_, by_lines](const std::vector<u32>& flag) {
      if (flag[0] != 0) crowding = by_lines ? Crowding::lines : Crowding::words;
      return flag[0] == 0;
    });
  }

  HeldTurns sum_turns() {
    const size_t edges = subject.boundary().size();
    const auto groups = static_cast<u32>(divide_up<size_t>(edges, voxel::Curtains::in_each_group(edges)));
    if (groups == 0) return {};
    const auto all = stream.allocate<voxel::Curtain>(size_t{groups} * simt::warp_size);
    const auto extents = stream.allocate<voxel::Extent>(groups);
    const voxel::Curtains curtains{all.data(), extents.data(), groups};
    options.vertices->hang_curtains(stream, subject.meshes(stream), subject.boundary(), curtains);
    return owner.turns_.sum(stream, curtains, grid.bits.size);
  }

  Binner::Bins draw_spans(const voxel::Tiling& tiling, const simt::Buffer<u32>& memory, const voxel::HiddenSpans& spans,
                          u32 turns) {
    if (is_direct(tiling, turns)) {
      return draw_directly<voxel::Crossings>(tiling, memory, spans, turns);
    }
    clear(stream, "voxel.clear", {memory.data(), memory.size() * sizeof(u32)});
    Binner::Bins bins = bin(job(tiling, true, voxel_policy::task_entries, turns), turns);
    options.vertices->by_size(subject, tiling, [&]<class Huge>(Huge) {
      stream.launch("voxel.fine", bins.queues.task_capacity, voxel::FineSpans<Huge::value>{bins.queues, spans});
    });
    return bins;
  }

  // The three axes are drawn side by side.
  void carve() {
    using Span = voxel::HiddenSpans::Span;
    std::array<simt::Buffer<u32>, 3> memory;
    std::array<voxel::HiddenSpans, 3> along{};
    std::array<Binner::Bins, 3> bins;
    const simt::Frontier start = stream.frontier();
    simt::Frontier drawn;
    ivec3 size = grid.bits.size;
    for (u32 turns = 0; turns < 3; ++turns, size = voxel::Triangle::turned(size)) {
      const voxel::Tiling tiling = whole_depth(size);
      const uvec3 padded(tiling.tiles * voxel::tile_side);
      memory[turns] = stream.allocate<u32>(sizeof(Span) / sizeof(u32) * padded.x * padded.y);
      // The lanes of `Carve` run along v for the spans along x, and along u for the others.
      along[turns] = {reinterpret_cast<Span*>(memory[turns].data()), turns == 1 ? padded.y : 1,
                      turns == 1 ? 1 : padded.x};
      bins[turns] = draw_spans(tiling, memory[turns], along[turns], turns);
      simt::merge_into(drawn, std::exchange(stream.frontier(), start));
    }
    stream.frontier() = drawn;
    stream.launch("voxel.carve", grid.writer.bits.tiling.count(),
                  voxel::Carve{grid.writer, along[1], along[2], along[0]});
  }
};

BitGrid Voxelizer::voxelize(simt::Stream& stream, const VoxelSubject& subject, const VoxelOptions& options) {
  Frame frame{*this, stream, subject, options};
  switch (options.mode) {
    case VoxelMode::conservative: frame.draw_surface<voxel::Conservative>(); break;
    case VoxelMode::thin: frame.draw_surface<voxel::Thin>(); break;
    case VoxelMode::parity: frame.fill_by_parity(); break;
    case VoxelMode::solid: frame.fill_solid(); break;
    case VoxelMode::carve: frame.carve(); break;
  }
  return frame.grid.bits;
}

}  // namespace warpline
