// The voxelizer's launches. An object keeps one grid's queue sizes from frame to frame, so use each once a frame.
#pragma once

#include "kernels/voxel/program.h"
#include "pipelines/abuffer/segment_sorter.h"
#include "pipelines/voxel/binner.h"
#include "pipelines/voxel/subject.h"
#include "pipelines/voxel/turn_summer.h"

namespace warpline {

enum class VoxelMode : u8 { conservative, thin, parity, solid, carve };
// Whether setup draws small triangles into the grid itself. It changes no bit.
enum class VoxelPath : u8 { automatic, direct, tiles };

// The kernels that run a vertex shader.
struct VertexStage {
  std::function<void(simt::Stream&, const voxel::SetupArguments&, bool crossings)> launch_setup;
  std::function<void(simt::Stream&, const voxel::Meshes&, const simt::Buffer<voxel::BoundaryEdge>&,
                     const voxel::Curtains&)>
      hang_curtains;

  static const VertexStage& plain();

  // Whether the kernels must be ready for triangles that doubles cannot draw exactly.
  bool may_be_huge(const VoxelSubject& subject, const voxel::Tiling& tiling) const {
    return this != &plain() || !voxel::doubles_suffice(subject.extent(), least(tiling.size.z, 1 << tiling.bits.z));
  }

  // Calls `launch` with that answer as a type.
  template <class Launch>
  void by_size(const VoxelSubject& subject, const voxel::Tiling& tiling, const Launch& launch) const {
    may_be_huge(subject, tiling) ? launch(std::true_type{}) : launch(std::false_type{});
  }

  // Call it from a .cu file.
  template <class VertexShader>
  static VertexStage of(const VertexShader& shader) {
    return {[shader](simt::Stream& stream, const voxel::SetupArguments& arguments, bool crossings) {
              const u32 blocks = arguments.blocks();
              if (crossings) {
                stream.launch("voxel.setup", blocks,
                              voxel::Setup<VertexShader, voxel::Crossings, voxel::NoSink>{arguments, shader});
              } else {
                stream.launch("voxel.setup", blocks,
                              voxel::Setup<VertexShader, voxel::Conservative, voxel::NoSink>{arguments, shader});
              }
            },
            [shader](simt::Stream& stream, const voxel::Meshes& meshes, const simt::Buffer<voxel::BoundaryEdge>& edges,
                     const voxel::Curtains& curtains) {
              stream.launch("voxel.cubics", curtains.group_count,
                            voxel::HangCurtains<VertexShader>{meshes, edges.data(), static_cast<u32>(edges.size()),
                                                              curtains, shader});
            }};
  }
};

struct VoxelOptions {
  VoxelMode mode = VoxelMode::conservative;
  bool sparse = false;
  VoxelPath path = VoxelPath::automatic;
  const VertexStage* vertices = &VertexStage::plain();

  bool fills() const { return mode >= VoxelMode::parity; }
};

class Voxelizer {
 public:
  BitGrid voxelize(simt::Stream& stream, const VoxelSubject& subject, const VoxelOptions& options = {});

 private:
  struct Frame;

  GridStore store_;
  std::array<Binner, 3> binners_;
  TurnSummer turns_;
  // Where a solid had more crossings than its quicker methods hold, and for which mesh and grid.
  enum class Crowding : u8 { none, lines, words } crowding_ = Crowding::none;
  std::pair<u64, ivec3> crowding_of_;
};

// The triangles that touch each voxel, in input order.
struct VoxelLists {
  RankedGrid surface;
  Array voxels, offsets, triangles;  // int32: (N, 3), (N + 1) and (offsets[N])
  simt::Buffer<u32> chunks;
  voxel::Meshes meshes;
  bool is_draft;  // as for `Voxels`

  voxel::Lists view() const {
    return {voxels.data<ivec3>(),
            offsets.data<u32>(),
            triangles.data<u32>(),
            surface.count,
            static_cast<u32>(triangles.count()),
            chunks.data()};
  }

  // Call it from a .cu file. `vertex_shader` must place vertices as the lists' own stage did.
  template <class VertexShader, class VoxelShader, class Blend, class Store>
  void shade(simt::Stream& stream, const VertexShader& vertex_shader, const VoxelShader& voxel_shader,
             const Blend& blend, const Store& store) const {
    stream.launch("voxel.shade", view().chunk_count(),
                  voxel::Shade<VertexShader, VoxelShader, Blend, Store>{meshes, view(), vertex_shader, voxel_shader,
                                                                        blend, store});
  }
};

class VoxelLister {
 public:
  // With room to spare, the lists end with voxels that have no triangles, and each voxel's are in no order.
  explicit VoxelLister(Sizing sizing = Sizing::exact)
      : sorts_(sizing == Sizing::exact), ranker_(sizing), pairs_(sizing) {}

  // `surface` is the subject's conservative grid, or a part of it.
  VoxelLists list(simt::Stream& stream, const VoxelSubject& subject, const BitGrid& surface,
                  const VertexStage& vertices = VertexStage::plain());

 private:
  bool sorts_;
  Ranker ranker_;
  Binner binner_;
  SegmentSorter sorter_;
  MeasuredCount pairs_;
};

}  // namespace warpline
