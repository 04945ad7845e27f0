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
    warp.sync();
    WL_NO_UNROLL
    for (u32 word = warp.lane; word < region_words(); word += simt::warp_size) space.regions[word] = 0;
    const simt::Queue::Slots slots = queues.record_queue().reserve(warp, unit.index, most);
    first_record_ = slots.first;
    fits_ = slots.room == most;
    warp.sync();
  }

  WL_DEVICE void write_triangles(u32 survivors) {
    for (u32 first = 0; first < survivors; first += simt::warp_size) {
      const u32 place = least(first + warp_.lane, survivors - 1);
      const PackedPrimitive primitive = space_.survivors[place];
      const u32 id = space_.ids[primitive.place()];
      Candidate candidate;
      fetch_corners(space_, primitive, candidate);
      candidate.orient(filter_);
      const bool present = first + warp_.lane < survivors;
      if (present) store(candidate, id, place);

      // Lanes in one bin would take turns at its counter, so the first counts for all.
      const Box bins = cells_around<Bins>(candidate.box);
      const bool counts = all_of(present, is_compact(candidate));
      const u32 peers = warp_.peers(counts ? bin_index(bins.low) : ~0U);
      if (counts) count_entries(bins, (peers & warp_.lanes_below()) == 0 ? popcount(peers) : 0);
    }
    post_parcels(survivors);
  }

  // The same where some survivors are polygons, of any number of records each.
  template <class VertexShader>
  WL_DEVICE void write_polygons(u32 survivors, const VertexShader& shader) {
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
        store(candidate, space_.ids[primitive.place()], --place);
        if (is_compact(candidate)) count_entries(cells_around<Bins>(candidate.box), 1);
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

  static WL_DEVICE bool is_compact(const Candidate& candidate) { return candidate.outline().extent() < Records::compact_extent; }

  WL_DEVICE u32 bin_index(ivec2 bin) const { return (unit_.draw->view * frame_.bin_rows() + bin.y) * frame_.bin_columns() + bin.x; }

  // A compact triangle's bins, at most 2x2, are known here, so bin raster need not count it.
  WL_DEVICE void count_entries(const Box& bins, u32 in_first) const {
    const u32 first = bin_index(bins.low), below = first + frame_.bin_columns();
    const bool wide = bins.high.x - bins.low.x > 1, tall = bins.high.y - bins.low.y > 1;
    if (!fits_) return;
    if (in_first != 0) simt::accumulate(&queues_.cursor(first), in_first);
    if (wide) simt::accumulate(&queues_.cursor(first + 1), 1);
    if (tall) simt::accumulate(&queues_.cursor(below), 1);
    if (all_of(wide, tall)) simt::accumulate(&queues_.cursor(below + 1), 1);
  }

  WL_DEVICE void store(const Candidate& candidate, u32 id, u32 place) {
    if (fits_) queues_.records.store(first_record_ + place, candidate.finish(id, unit_.draw->cutout, frame_.style), candidate.box);
    has_large_ |= !is_compact(candidate);
    const glm::uvec2 region_size(Bins::total_width, Bins::total_height);
    const glm::uvec2 low = glm::uvec2(candidate.box.low) / region_size, high = glm::uvec2(candidate.box.high - 1) / region_size;
    const u32 region = low.y * region_columns + low.x;
    if (all_of(low == high, any_of(region_ == region, region_ == no_region))) {
      region_ = region;
      return;
    }
    scattered_ = true;
    const u64 columns = (u64{2} << high.x) - (u64{1} << low.x);
    WL_NO_UNROLL
    for (u32 y = low.y; y <= high.y; ++y) {
      for (u32 word = 0; word < region_words_per_row; ++word) {
        const auto bits = static_cast<u32>(columns >> (32 * word));
        if (bits != 0) simt::atomic_or(&space_.regions[y * region_words_per_row + word], bits);
      }
    }
  }

  WL_DEVICE simt::Queue::Slots reserve_parcels(u32 count) const {
    const simt::Queue::Slots slots = queues_.parcel_queue().reserve(warp_, unit_.index, count);
    if (slots.room < count && warp_.lane == 0) simt::raise_flag(&queues_.counters->lost_parcels);
    return slots;
  }

  WL_DEVICE void post_parcels(u32 records) const {
    const bool large = warp_.any(has_large_);
    if (large && warp_.lane == 0) simt::raise_flag(&queues_.counters->has_large_units);
    const u32 unit_and_count = static_cast<u32>(large) << 31 | unit_.index << unit_record_bits | (fits_ ? records : 0);
    const auto post = [&](u32 slot, u32 region) {
      const ivec2 origin(region % region_columns * Bins::total_width, region / region_columns * Bins::total_height);
      queues_.parcels[slot] = {first_record_, unit_and_count, BinPlace::at(unit_.draw->view, origin)};
    };

    const u32 common = warp_.min(region_);
    if (!warp_.any(any_of(scattered_, all_of(region_ != common, region_ != no_region)))) {
      if (common == no_region) return;
      const simt::Queue::Slots slots = reserve_parcels(1);
      if (warp_.lane < slots.room) post(slots.first, common);
      return;
    }
    if (region_ != no_region) simt::atomic_or(&space_.regions[region_ / 32], 1U << region_ % 32);
    warp_.sync();
    WL_NO_UNROLL
    for (u32 first = 0; first < region_words(); first += simt::warp_size) {
      const u32 word = first + warp_.lane;
      u32 bits = word < region_words() ? space_.regions[word] : 0;
      const u32 through = warp_.inclusive_sum(popcount(bits));
      const u32 total = warp_.shuffle(through, simt::warp_size - 1);
      if (total == 0) continue;
      const simt::Queue::Slots slots = reserve_parcels(total);
      WL_NO_UNROLL
      for (u32 i = through - popcount(bits); bits != 0 && i < slots.room; ++i) post(slots.first + i, word * 32 + take_highest_bit(bits));
    }
  }

  static constexpr u32 region_columns = 32 * region_words_per_row;
  static constexpr u32 no_region = ~0U;

  const Frame& frame_;
  const Queues& queues_;
  simt::Warp warp_;
  Unit unit_;
  UnitSpace& space_;
  Filter filter_;
  u32 first_record_;
  bool fits_;
  // Of this lane's records. Most units lie in one region, and then the bitmap of regions is not needed.
  u32 region_ = no_region;
  bool scattered_ = false, has_large_ = false;
};

}  // namespace warpline::raster
