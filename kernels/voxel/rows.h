// Deals the rows of some triangles to threads, so that huge and tiny triangles keep the lanes alike busy. A row is one
// x of a box that is at most 32 voxels along x and y.
//
// A coverage has `box_of(triangle)`, `piece(triangle, box, index)`, a template `Shape<Number>` with
// `prepare(corners, variant)`, and `draw_row(shape, row, sink)`.
#pragma once

#include "kernels/simt/block.h"
#include "kernels/voxel/cuts.h"

// Keeps a rare path's registers out of the common one.
#ifdef __CUDACC__
#define WL_COLD __host__ __device__ __noinline__
#else
#define WL_COLD
#endif

namespace warpline::voxel {

struct Brought {
  Triangle triangle;
  u32 id;
  Box box;  // a part of the triangle's own, or empty
};

// A triangle is drawn in one or more of these.
struct Piece {
  Triangle triangle;
  Box box;
  u32 variant = 0;  // three bits that the coverage gives a meaning
  bool is_last = true;
};

struct Row {
  ivec3 corner;       // of the box
  u32 x;              // from the corner
  u32 length, depth;  // along y and z
  u32 variant, id;
};

// The shared memory of `Warps` warps that draw `Slots` triangles at a time. Unless `Huge`, doubles must suffice for
// all.
template <class Coverage, u32 Warps, u32 Slots, bool Huge = false>
class Crew {
 public:
  static constexpr u32 slots = Slots;

  // All threads call this, and the first `Slots` may bring a triangle. `fetch()` gives `input`
  // again for another piece, as holding it would cost registers. The result says whether a thread `has_more`, which
  // only one may.
  template <class Fetch, class Sink>
  WL_DEVICE bool draw(const simt::Block& block, const Coverage& coverage, Brought input, Fetch fetch, const Sink& sink,
                      bool has_more = false) {
    const simt::Warp warp = block.warp();
    const u32 member = Warps == 1 ? 0 : warp.index;
    for (u32 index = 0;; ++index) {
      Piece piece{};
      Tally own{}, before{}, all{};
      if (member < bringers) {
        piece = coverage.piece(input.triangle, input.box, index);
        own = Tally::of(piece, has_more);
        const simt::Warp::Offsets offsets = warp.offsets(own.bits);
        before = {offsets.first};
        all = {offsets.total};
        if (Warps > 1 && warp.lane == 0) tallies_[member] = offsets.total;
      }
      sync(block);
      if constexpr (Warps > 1) {
        all = {};
        WL_UNROLL
        for (u32 i = 0; i < bringers; ++i) {
          before.bits += i < member ? tallies_[i] : 0;
          all.bits += tallies_[i];
        }
      }
      if (own.jobs() != 0) post(piece, input.id, before);
      sync(block);
      for (u32 first = member * simt::warp_size; first < all.rows(); first += Warps * simt::warp_size) {
        draw_round(warp, coverage, first, all, sink);
      }
      if (!all.has_pieces()) return all.has_more();
      input = fetch();
    }
  }

 private:
  static constexpr u32 bringers = Slots / simt::warp_size;
  static_assert(Slots <= 128 && bringers <= Warps);

  // Four sums in one word: rows, jobs, threads with more pieces, and threads with more triangles.
  struct Tally {
    u32 bits;

    static WL_DEVICE Tally of(const Piece& piece, bool has_more) {
      return {(piece.box.empty() ? 0 : piece.box.size().x + (1U << 13)) + (piece.is_last ? 0 : 1U << 21) +
              (has_more ? 1U << 29 : 0)};
    }
    WL_DEVICE u32 rows() const { return bits & low_bits(13); }
    WL_DEVICE u32 jobs() const { return bits >> 13 & 255; }
    WL_DEVICE bool has_pieces() const { return (bits >> 21 & 255) != 0; }
    WL_DEVICE bool has_more() const { return bits >> 29 != 0; }
  };

  struct alignas(16) Header {
    u16 x, y, z, depth;
    u16 first_row;
    u8 length, variant;
    u32 id;
  };
  static constexpr u32 is_huge = 8;  // in `variant`

  struct Job {
    union {
      typename Coverage::template Shape<double> shape;
      Triangle huge;
    };
    Header header;
  };

  static WL_DEVICE void sync(const simt::Block& block) {
    if constexpr (Warps == 1) {
      block.warp().sync();
    } else {
      block.sync();
    }
  }

  WL_DEVICE void post(const Piece& piece, u32 id, Tally before) {
    const ivec3 low = piece.box.low, size = piece.box.size();
    const Triangle triangle = piece.triangle.from(low);
    const bool fits =
        !Huge || doubles_suffice(
                     largest_of(glm::max(triangle.highest(), size * steps) - glm::min(triangle.lowest(), 0)), size.z);
    const u32 place = before.jobs(), first_row = before.rows(), round = divide_up(first_row, simt::warp_size);
    Job& job = jobs_[place];
    job.header = {static_cast<u16>(low.x),
                  static_cast<u16>(low.y),
                  static_cast<u16>(low.z),
                  static_cast<u16>(size.z),
                  static_cast<u16>(first_row),
                  static_cast<u8>(size.y),
                  static_cast<u8>(piece.variant | (fits ? 0 : is_huge)),
                  id};
    first_rows_[place] = static_cast<u16>(first_row);
    if (round * simt::warp_size < first_row + size.x) first_jobs_[round] = static_cast<u8>(place);
    if (fits) {
      job.shape.prepare(Corners<double>::of(triangle), piece.variant);
    } else {
      job.huge = triangle;
    }
  }

  template <class Sink>
  WL_DEVICE void draw_round(const simt::Warp& warp, const Coverage& coverage, u32 first, Tally all,
                            const Sink& sink) const {
    const u32 first_job = first_jobs_[first / simt::warp_size], later = first_job + 1 + warp.lane;
    const u32 start = later < all.jobs() ? first_rows_[later] - first : simt::warp_size;
    const u32 starts = warp.bit_or(start < simt::warp_size ? 1U << start : 0);
    if (first + warp.lane >= all.rows()) return;
    const Job& job = jobs_[first_job + popcount(starts << (31 - warp.lane))];
    const Header header = job.header;
    const Row row{{header.x, header.y, header.z},
                  first + warp.lane - header.first_row,
                  header.length,
                  header.depth,
                  header.variant % is_huge,
                  header.id};
    if constexpr (Huge) {
      if (header.variant >= is_huge) return draw_huge_row(coverage, job.huge, row, sink);
    }
    coverage.draw_row(job.shape, row, sink);
  }

  template <class Sink>
  static WL_COLD void draw_huge_row(Coverage coverage, const Triangle& triangle, Row row, Sink sink) {
    typename Coverage::template Shape<i128> shape;
    shape.prepare(Corners<i128>::of(triangle), row.variant);
    coverage.draw_row(shape, row, sink);
  }

  Job jobs_[Slots];
  u32 tallies_[bringers];
  u16 first_rows_[Slots];
  u8 first_jobs_[Slots];  // of each round of 32 rows
};

}  // namespace warpline::voxel
