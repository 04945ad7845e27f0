// The exact Euclidean distance from each centre to the nearest centre of the other kind, one axis at a time (Meijster,
// Roerdink and Hesselink 2000, "A general algorithm for computing distance transforms in linear time"). Outside the
// grid, all are empty.
#pragma once

#include "kernels/voxel/grid.h"

namespace warpline::voxel {

// Squared distances lie in (x, y, z) order, and are negative where the voxel is set.
inline constexpr i32 no_distance = 1 << 30;

// The distances along z. Runs over 32 indices for each line, each of which has one bit of every word.
struct SeedDistances {
  Bits bits;
  i32* squares;

  WL_DEVICE size_t count() const { return size_t{32} * bits.size().x * bits.size().y; }

  WL_DEVICE void operator()(size_t index) const {
    constexpr i32 far = 1 << 15;  // its square is `no_distance`
    const ivec3 size = bits.size();
    const auto line = static_cast<i32>(index / 32), bit = static_cast<i32>(index % 32);
    const auto word_at = [&](i32 z) { return bits.word({line / size.y, line % size.y, z}); };
    // The voxels that differ from the one before them.
    const auto changes_in = [](u32 word, u32 before) { return word ^ (word << 1 | before >> 31); };
    i32 last = -far, next = 0;  // the nearest such below and above the word
    u32 before = 0;
    for (i32 first = 0; first < size.z; first += 32) {
      const u32 word = word_at(first), changes = changes_in(word, before);
      before = word;
      if (next < first + 32) {
        u32 ahead = 0;
        for (next = first + 32; next <= size.z && (ahead = word_at(next) ^ (0 - (word >> 31))) == 0;) next += 32;
        next = ahead != 0 ? next + static_cast<i32>(lowest_bit(ahead)) : 2 * far;
      }
      const u32 above = changes & bits_from(bit + 1), below = changes ^ above;
      const i32 distance = least(far, (above != 0 ? static_cast<i32>(lowest_bit(above)) : next - first) - bit,
                                 bit + 1 - (below != 0 ? static_cast<i32>(highest_bit(below)) : last - first));
      if (first + bit < size.z) {
        squares[size_t{1} * line * size.z + first + bit] = ((word >> bit & 1) != 0 ? -distance : distance) * distance;
      }
      if (changes != 0) last = first + static_cast<i32>(highest_bit(changes));
    }
  }
};

// The lowest of the parabolas that stand on a line's voxels, as a stack. The upper two are in registers. The others'
// heights take the place of the line's squares, behind those that are still to be read.
class Envelope {
 public:
  struct alignas(4) Place {
    std::int16_t site, start;  // it is the lowest from `start` on
  };
  struct Parabola {
    Place place;
    i32 height;  // complemented where the voxels from `start` on are set

    WL_DEVICE i32 at(i32 i) const { return (height ^ height >> 31) + (i - place.site) * (i - place.site); }
  };

  WL_DEVICE Envelope(i32* heights, Place* places, size_t stride)
      : heights_(heights), places_(places), stride_(stride) {}

  WL_DEVICE const Parabola& top() const { return top_; }

  WL_DEVICE void drop_from(i32 start) {
    while (count_ > 0 && top_.place.start >= start) pop();
  }

  // Adds one to the run of like voxels that starts at `first`.
  WL_DEVICE void add(i32 site, i32 height, i32 first, i32 length) {
    Parabola added{{static_cast<std::int16_t>(site), static_cast<std::int16_t>(first)}, height};
    const auto in_run = [&] { return all_of(count_ > 0, top_.place.start >= first); };
    while (in_run() && top_.at(top_.place.start) > added.at(top_.place.start)) pop();
    if (in_run()) {
      const u32 start = 1 + static_cast<u32>(added.at(0) - top_.at(0)) / (2 * (site - top_.place.site));
      if (start >= static_cast<u32>(length)) return;
      added.place.start = static_cast<std::int16_t>(start);
    }
    if (count_ > 0) {
      heights_[(count_ - 1) * stride_] = top_.height;
      places_[(count_ - 1) * stride_] = top_.place;
    }
    second_ = top_;
    top_ = added;
    ++count_;
  }

 private:
  WL_DEVICE void pop() {
    top_ = second_;
    if (--count_ > 1) second_ = {places_[(count_ - 2) * stride_], heights_[(count_ - 2) * stride_]};
  }

  i32* heights_;
  Place* places_;
  size_t stride_;
  i32 count_ = 0;
  Parabola top_{}, second_{};
};

// Takes in one more axis, in place. Runs over the lines along it.
struct SweepDistances {
  i32* squares;
  Envelope::Place* scratch;  // one for each voxel
  size_t stride;
  i32 length;
  float voxel_size = -1;  // if given, the results are floats: distances to the surface, half-way between two centres

  WL_DEVICE void operator()(size_t index) const {
    const size_t base = index / stride * stride * length + index % stride;
    Envelope envelope(squares + base, scratch + base, stride);
    build(envelope, squares + base);
    bool set = false;
    for (i32 i = length - 1, end = length; i >= 0; --i) {
      envelope.drop_from(i + 1);
      if (set != (envelope.top().height < 0)) end = i + 1;
      set = envelope.top().height < 0;
      const i32 square = least(envelope.top().at(i), set || end < length ? (end - i) * (end - i) : no_distance);
      squares[base + i * stride] = finished(square, set);
    }
  }

  // A run of one kind looks no further than the voxels at its ends.
  WL_DEVICE void build(Envelope& envelope, const i32* line) const {
    constexpr i32 batch = 8;
    bool set = false;
    for (i32 start = 0, first = 0; start < length; start += batch) {
      i32 loaded[batch];
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) loaded[i] = line[least(start + i, length - 1) * stride];
      WL_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const i32 site = start + i, square = loaded[i];
        if (site >= length) break;
        if (set != (square < 0)) {
          set = !set;
          first = site;
          envelope.drop_from(first);
          envelope.add(first - 1, set ? ~0 : 0, first, length);
        }
        if (square != no_distance || site == 0) envelope.add(site, set ? square - 1 : square, first, length);
      }
    }
  }

  WL_DEVICE i32 finished(i32 square, bool set) const {
    if (voxel_size < 0) return set ? -square : square;
    const float distance = (sqrtf(static_cast<float>(square)) - 0.5F) * voxel_size;
    return square == no_distance ? 0x7F800000 : bit_cast<i32>(set ? -distance : distance);
  }
};

}  // namespace warpline::voxel
