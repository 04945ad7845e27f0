// The generalised winding number of an open surface (Jacobson, Kavan and Sorkine-Hornung 2013, "Robust inside-outside
// segmentation using generalized winding numbers").
//
// A curtain that rises from each boundary edge closes the surface, and no line along z crosses one. So the winding
// number is the signed count of crossings below a point, less the solid angle of the curtains. That angle is smooth
// away from its curtain. Each cell of an octree holds the sum over its distant curtains as a cubic, and hands it down
// to its children; only the nearest are summed at each centre.
#pragma once

#include "kernels/voxel/columns.h"
#include "kernels/voxel/meshes.h"

namespace warpline::voxel {

// The edge from one corner of a triangle to the next, and how many more faces run along it than against it.
struct BoundaryEdge {
  u32 id;
  i32 corner, weight;
};

// Where curtains may be: over a rectangle, and above a height. In steps.
struct Extent {
  ivec2 low, high;
  i32 bottom;
};

struct alignas(16) Curtain {
  ivec3 a, b;
  float weight;  // in turns for each radian; 0 if it has no area

  WL_DEVICE Extent extent() const {
    if (weight == 0) return {ivec2(max_coordinate), ivec2(-max_coordinate), max_coordinate};
    return {glm::min(ivec2(a), ivec2(b)), glm::max(ivec2(a), ivec2(b)), least(a.z, b.z)};
  }
};

// atan2 within 2e-6, from operations that give the same bits everywhere. The sign of a zero `y` counts.
WL_DEVICE float angle_of(float y, float x) {
  constexpr float pi = 3.14159265F;
  const float across = fabsf(y), along = fabsf(x);
  const float ratio = least(across, along) / greatest(across, along, 1e-37F), square = ratio * ratio;
  float angle = 0.0068117929F;
  constexpr float factors[] = {-0.033604220F, 0.079623672F, -0.13233342F, 0.19807816F, -0.33317368F, 0.99999611F};
  WL_UNROLL
  for (const float factor : factors) angle = fmaf(angle, square, factor);
  angle *= ratio;
  if (across > along) angle = pi / 2 - angle;
  return copysignf(x < 0 ? pi - angle : angle, y);
}

// A curtain as seen from the points of one line along z. The solid angle is that of van Oosterom and Strackee 1983,
// with one corner at infinity, and arranged so that nothing cancels above the edge.
class CurtainView {
 public:
  WL_DEVICE CurtainView(const Curtain& curtain, ivec2 line) : curtain_(curtain) {
    ivec2 a = ivec2(curtain.a) - line, b = ivec2(curtain.b) - line;
    a_squared_ = dot(a, a);
    b_squared_ = dot(b, b);
    // The line is moved by (e, e^2), as it is for crossings.
    const bool tie_is_positive = a.y != b.y ? a.y > b.y : a.x < b.x;
    if (a_squared_ == 0) a = {-steps, 0};
    if (b_squared_ == 0) b = {-steps, 0};
    dot_ = dot(a, b);
    cross_ = dot({-a.y, a.x}, b);
    if (cross_ == 0 && !tie_is_positive) cross_ = -0.0F;
  }

  WL_DEVICE float turns_at(i32 z) const {
    const End a = end(a_squared_, curtain_.a.z - z), b = end(b_squared_, curtain_.b.z - z);
    const float scale = a.across * b.across;
    return curtain_.weight * angle_of(cross_ * scale, fmaf(dot_, scale, a.up * b.up));
  }

 private:
  // In voxels, where the products stay in range.
  static WL_DEVICE float dot(ivec2 a, ivec2 b) {
    return static_cast<float>(i64{a.x} * b.x + i64{a.y} * b.y) / (steps * steps);
  }

  // The ratio up / across is the distance plus the height.
  struct End {
    float up, across;
  };
  static WL_DEVICE End end(float squared, i32 height_in_steps) {
    const float height = static_cast<float>(height_in_steps) / steps;
    const float sum = sqrtf(fmaf(height, height, squared)) + fabsf(height);
    if (height > 0) return {sum, squared != 0 ? 1.0F : 0.0F};
    return {squared, sum};
  }

  const Curtain& curtain_;
  float a_squared_, b_squared_, dot_, cross_;
};

// A cube of the octree. A cubic over it is held as its values at 4x4x4 Chebyshev nodes, with z fastest.
struct Cell {
  static constexpr u32 nodes = 64;
  ivec3 corner;  // in steps, as is `side`
  i32 side;

  static WL_DEVICE Cell around(ivec3 voxel, i32 bits) { return {(voxel >> bits << bits) * steps, steps << bits}; }
  static WL_DEVICE i32 node_in_2048ths(u32 i) { return static_cast<i32>(0x07B2'0588'0278'004EU >> (16 * i) & 0xFFFF); }
  WL_DEVICE ivec3 node(u32 i) const {
    return corner + ivec3(node_in_2048ths(i / 16), node_in_2048ths(i / 4 % 4), node_in_2048ths(i % 4)) * (side / 2048);
  }

  // Lagrange's weights along one axis.
  WL_DEVICE vec4 weights(i32 from_corner) const {
    const auto node = [](u32 i) { return static_cast<float>(node_in_2048ths(i % 4)); };
    const float at = static_cast<float>(from_corner) * (2048 / static_cast<float>(side));
    vec4 result;
    WL_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      const float norm = 1 / ((node(i) - node(i + 1)) * (node(i) - node(i + 2)) * (node(i) - node(i + 3)));
      result[static_cast<int>(i)] = (at - node(i + 1)) * (at - node(i + 2)) * (at - node(i + 3)) * norm;
    }
    return result;
  }

  // The cubic along the line through `point`, at the nodes' four heights.
  WL_DEVICE vec4 along_line(const float* values, ivec2 point) const {
    const vec4 x = weights(point.x - corner.x), y = weights(point.y - corner.y);
    vec4 sum(0);
    WL_UNROLL
    for (int i = 0; i < 16; ++i) sum += x[i / 4] * y[i % 4] * reinterpret_cast<const Aligned4*>(values)[i].value;
    return sum;
  }

  WL_DEVICE float on_line(vec4 line, i32 z) const { return glm::dot(line, weights(z - corner.z)); }

  // Near is within one side of the cell, so what is near a child is near its parent.
  WL_DEVICE bool is_near(const Extent& extent) const {
    const ivec3 low = corner - side, high = corner + 2 * side;
    return all_of(extent.low.x <= high.x, extent.low.y <= high.y, extent.high.x >= low.x, extent.high.y >= low.y,
                  extent.bottom <= high.z);
  }

  WL_DEVICE bool is_near(const Curtain& curtain) const {
    const ivec2 along = ivec2(curtain.b) - ivec2(curtain.a), to_middle = ivec2(corner) + side / 2 - ivec2(curtain.a);
    const i64 offset = i64{along.x} * to_middle.y - i64{along.y} * to_middle.x;
    return is_near(curtain.extent()) &&
           greatest(offset, -offset) <= (i64{abs(along.x)} + abs(along.y)) * (side / 2 * 3);
  }
};

// The cubics of one size of cell.
struct CellLevel {
  Tiling tiling;
  float* values;  // null above the root
};

struct Curtains {
  Curtain* all;
  Extent* groups;  // of 32
  u32 count;

  // Gives `values` the cubic of `cell`, two nodes a lane, and calls `visit_near` with each curtain that it leaves out.
  template <class Visit>
  WL_DEVICE void descend(const simt::Warp& warp, const CellLevel& above, const Cell& cell, float* values,
                         Visit visit_near) const {
    const ivec3 voxel = cell.corner / steps;
    const Cell parent = Cell::around(voxel, above.tiling.bits.x);
    const ivec3 lower = cell.node(2 * warp.lane), upper = cell.node(2 * warp.lane + 1);
    const bool is_root = above.values == nullptr;
    vec2 sums(0);
    if (!is_root) {
      const float* inherited = above.values + size_t{above.tiling.index_of(voxel >> above.tiling.bits)} * Cell::nodes;
      const vec4 line = parent.along_line(inherited, ivec2(lower));
      sums = {parent.on_line(line, lower.z), parent.on_line(line, upper.z)};
    }
    const u32 group_count = divide_up(count, simt::warp_size);
    for (u32 first = 0; first < group_count; first += simt::warp_size) {
      const u32 own = first + warp.lane;
      for (u32 open = warp.ballot(own < group_count && (is_root || parent.is_near(groups[own]))); open != 0;) {
        const u32 start = (first + take_highest_bit(open)) * simt::warp_size;
        const Curtain tested = start + warp.lane < count ? all[start + warp.lane] : Curtain{};
        const u32 near = warp.ballot(cell.is_near(tested));
        for (u32 far = warp.ballot(is_root ? tested.weight != 0 : parent.is_near(tested)) & ~near; far != 0;) {
          const Curtain curtain = all[start + take_highest_bit(far)];
          const CurtainView view(curtain, ivec2(lower));
          sums += vec2(view.turns_at(lower.z), view.turns_at(upper.z));
        }
        for (u32 left = near; left != 0;) visit_near(all[start + take_highest_bit(left)]);
      }
    }
    values[size_t{2} * warp.lane] = sums.x;
    values[2 * warp.lane + 1] = sums.y;
  }
};

// A thread makes a group.
template <class VertexShader>
struct HangCurtains {
  Meshes meshes;
  const BoundaryEdge* edges;
  Curtains curtains;
  VertexShader shader;

  WL_DEVICE void operator()(size_t group) const {
    Extent all = Curtain{}.extent();
    for (size_t i = group * simt::warp_size; i < least<size_t>((group + 1) * simt::warp_size, curtains.count); ++i) {
      const BoundaryEdge edge = edges[i];
      const raster::Draw& draw = meshes.frame.draw_of_id(0, edge.id);
      typename VertexShader::Varyings unused;
      const ivec3 a = meshes.shade_corner(shader, draw, edge.id, edge.corner, unused);
      const ivec3 b = meshes.shade_corner(shader, draw, edge.id, (edge.corner + 1) % 3, unused);
      const bool has_area = ivec2(a) != ivec2(b) && least(a.x, b.x) != unsnapped;
      curtains.all[i] = has_area ? Curtain{a, b, static_cast<float>(edge.weight) * 0.159154943F} : Curtain{};
      const Extent own = curtains.all[i].extent();
      all = {glm::min(all.low, own.low), glm::max(all.high, own.high), least(all.bottom, own.bottom)};
    }
    curtains.groups[group] = all;
  }
};

// A warp makes a cell.
struct DescendLevel {
  static constexpr u32 threads = simt::warp_size;
  using Shared = simt::NoShared;
  Curtains curtains;
  CellLevel above, level;

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    const Cell cell = Cell::around(level.tiling.tile_at(block.index) << level.tiling.bits, level.tiling.bits.x);
    curtains.descend(block.warp(), above, cell, level.values + size_t{block.index} * Cell::nodes,
                     [](const Curtain&) {});
  }
};

// Any number of crossings, and any curtains.
struct WindingRule {
  static constexpr i32 depth_bits = tile_bits, leaf_bits = 3, leaf_side = 1 << leaf_bits;
  static constexpr u32 blocks_per_processor = 3;
  // Above the cubics' error, so that a winding number of exactly a half is outside.
  static constexpr float threshold = 0.5005F;
  struct Shared {
    u32 changes[tile_side][column_lines];
    Aligned4 cubics[column_lines / simt::warp_size][Cell::nodes / 4];
  };
  Curtains curtains;
  CellLevel above;

  static WL_DEVICE void clear(Shared& shared, u32 line) {
    for (auto& layer : shared.changes) layer[line] = 0;
  }

  static WL_DEVICE void cross(Shared& shared, u32 line, u32 z, bool entering) {
    simt::atomic_add(&shared.changes[z][line], entering ? 1 : ~0U);
  }

  WL_DEVICE void resolve(const simt::Block& block, Shared& shared, ivec3 corner, i32& count, bool crossed,
                         u32* words) const {
    for (auto& layer : shared.changes) {
      layer[block.thread] = count += crossed ? static_cast<i32>(layer[block.thread]) : 0;
    }
    block.sync();
    for (i32 leaf = static_cast<i32>(block.warp_index); leaf < 16; leaf += column_lines / simt::warp_size) {
      resolve_leaf(block.warp(), shared, corner, ivec3(leaf % 4, 0, leaf / 4) * leaf_side, words);
    }
    block.sync();
    clear(shared, block.thread);
  }

  // A lane has two lines of eight centres.
  WL_DEVICE void resolve_leaf(const simt::Warp& warp, Shared& shared, ivec3 corner, ivec3 offset, u32* words) const {
    const Cell cell = Cell::around(corner + offset, leaf_bits);
    const auto place = [&](u32 half) { return ivec2(warp.lane % 8, warp.lane / 8 + 4 * half); };
    const auto line = [&](u32 half) { return ivec2(cell.corner) + place(half) * steps + centre; };
    const auto height = [&](i32 z) { return cell.corner.z + z * steps + centre; };
    float turns[2][leaf_side] = {};
    if (curtains.count != 0 && !Box{corner + offset, above.tiling.size}.empty()) {
      auto* cubic = reinterpret_cast<float*>(shared.cubics[warp.index]);
      curtains.descend(warp, above, cell, cubic, [&](const Curtain& curtain) {
        WL_UNROLL
        for (u32 half = 0; half < 2; ++half) {
          const CurtainView view(curtain, line(half));
          WL_UNROLL
          for (i32 z = 0; z < leaf_side; ++z) turns[half][z] += view.turns_at(height(z));
        }
      });
      warp.sync();
      WL_UNROLL
      for (u32 half = 0; half < 2; ++half) {
        const vec4 along = cell.along_line(cubic, line(half));
        WL_UNROLL
        for (i32 z = 0; z < leaf_side; ++z) turns[half][z] += cell.on_line(along, height(z));
      }
      warp.sync();
    }
    WL_UNROLL
    for (u32 half = 0; half < 2; ++half) {
      const u32 index = place(half).y * tile_side + offset.x + place(half).x;
      u32 bits = 0;
      WL_UNROLL
      for (i32 z = 0; z < leaf_side; ++z) {
        const auto count = static_cast<float>(static_cast<i32>(shared.changes[offset.z + z][index]));
        bits |= fabsf(count + turns[half][z]) > threshold ? 1U << z : 0;
      }
      reinterpret_cast<u8*>(words + index)[offset.z / leaf_side] = static_cast<u8>(bits);
    }
  }
};

}  // namespace warpline::voxel
