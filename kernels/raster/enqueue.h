// The end of setup: a unit's survivors become records, in order, and a parcel for each region that they touch.
#pragma once

#include "kernels/raster/unit.h"

namespace warpline::raster {

class UnitWriter {
 public:
  // Reserves `most` records. If they do not fit, parcels are still counted, which saves a replay.
  WL_DEVICE UnitWriter(const Frame& frame, const Queues& queues, simt::Warp warp, const Unit& unit, UnitSpace& space,
                       u32 most)
      : frame_(frame),
        queues_(queues),
        warp_(warp),
        unit_(unit),
        space_(space),
        filter_(*unit.draw, frame.views[unit.draw->view], frame.sampling.reach()) {
    for (u32 word = warp.lane; word < region_words(); word += simt::warp_size) space.regions[word] = 0;
    const simt::Queue::Slots slots = queues.record_queue().reserve(warp, unit.index, most);
    first_record_ = slots.first;
    fits_ = slots.room == most;
    warp.sync();
  }

  WL_DEVICE void write_triangles(u32 survivors) const {
    for (u32 i = warp_.lane; i < survivors; i += simt::warp_size) {
      Candidate candidate;
      const u32 id = unit_.id_of(space_.survivors[i]);
      fetch_corners(space_, space_.survivors[i], candidate);
      candidate.orient(filter_);
      store(candidate, id, i);
    }
    post_parcels(survivors);
  }

  // The same where some survivors are polygons, of any number of records each.
  template <class VertexShader>
  WL_DEVICE void write_polygons(u32 survivors, const VertexShader& shader) const {
    u32 records = 0;
    for (u32 first = 0; first < survivors; first += simt::warp_size) {
      const bool present = first + warp_.lane < survivors;
      const PackedPrimitive primitive = space_.survivors[present ? first + warp_.lane : first];
      Polygon polygon;
      if (present) make_polygon(primitive, shader, polygon);
      u32 pieces = 0;
      WL_NO_UNROLL
      for (u32 i = 0; i + 2 < polygon.count; ++i) pieces |= static_cast<u32>(polygon.piece(i).orient(filter_)) << i;

      const u32 through = warp_.inclusive_sum(popcount(pieces));
      for (u32 place = records + through; pieces != 0;) {
        Candidate candidate = polygon.piece(take_highest_bit(pieces));
        candidate.orient(filter_);
        store(candidate, unit_.id_of(primitive), --place);
      }
      records += warp_.shuffle(through, simt::warp_size - 1);
    }
    post_parcels(records);
  }

 private:
  WL_DEVICE u32 region_words() const { return divide_up<u32>(frame_.size.y, Bins::total_height) * region_words_per_row; }

  template <class VertexShader>
  WL_DEVICE void make_polygon(PackedPrimitive primitive, const VertexShader& shader, Polygon& polygon) const {
    if (Candidate snapped; fetch_corners(space_, primitive, snapped)) {
      polygon.corners[0] = snapped.a;
      polygon.corners[1] = snapped.b;
      polygon.corners[2] = snapped.c;
      polygon.count = 3;
      return;
    }
    ClipPrimitive clip;
    WL_UNROLL
    for (u32 i = 0; i < 3; ++i) {
      const u32 vertex = primitive.corner(i);
      clip.corners[i] = unit_.clip_position(shader, *unit_.draw, vertex, unit_.position(vertex));
    }
    polygon.build(clip, unit_.draw->mesh.topology, frame_.views[unit_.draw->view], frame_.style);
  }

  WL_DEVICE void store(const Candidate& candidate, u32 id, u32 place) const {
    if (fits_) queues_.records.store(first_record_ + place, candidate.finish(id, unit_.draw->cutout, frame_.style));
    const auto column = [](i32 x) { return static_cast<u32>(x) / Bins::total_width; };
    const auto row = [](i32 y) { return static_cast<u32>(y) / Bins::total_height; };
    const u64 columns = (u64{2} << column(candidate.box.high.x - 1)) - (u64{1} << column(candidate.box.low.x));
    WL_NO_UNROLL
    for (u32 y = row(candidate.box.low.y); y <= row(candidate.box.high.y - 1); ++y) {
      for (u32 word = 0; word < region_words_per_row; ++word) {
        const auto bits = static_cast<u32>(columns >> (32 * word));
        if (bits != 0) simt::atomic_or(&space_.regions[y * region_words_per_row + word], bits);
      }
    }
  }

  WL_DEVICE void post_parcels(u32 records) const {
    warp_.sync();
    const u32 unit_and_count = unit_.index << unit_record_bits | (fits_ ? records : 0);
    for (u32 first = 0; first < region_words(); first += simt::warp_size) {
      const u32 word = first + warp_.lane;
      u32 bits = word < region_words() ? space_.regions[word] : 0;
      const u32 through = warp_.inclusive_sum(popcount(bits));
      const u32 total = warp_.shuffle(through, simt::warp_size - 1);
      if (total == 0) continue;
      const simt::Queue::Slots slots = queues_.parcel_queue().reserve(warp_, unit_.index, total);
      WL_NO_UNROLL
      for (u32 i = through - popcount(bits); bits != 0 && i < slots.room; ++i) {
        const ivec2 origin((word % region_words_per_row * 32 + take_highest_bit(bits)) * Bins::total_width,
                           word / region_words_per_row * Bins::total_height);
        queues_.parcels[slots.first + i] = {first_record_, unit_and_count, BinPlace::at(unit_.draw->view, origin)};
      }
    }
  }

  const Frame& frame_;
  const Queues& queues_;
  simt::Warp warp_;
  Unit unit_;
  UnitSpace& space_;
  Filter filter_;
  u32 first_record_;
  bool fits_;
};

}  // namespace warpline::raster
