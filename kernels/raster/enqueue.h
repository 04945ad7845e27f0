// The end of setup: a unit's survivors become records, in order, and a parcel for each region that they touch.
// A primitive that may make several records has slots for the most, and leaves the rest blank.
// Where order does not matter, what clipping makes goes last instead, without blanks.
#pragma once

#include "kernels/raster/unit.h"

namespace warpline::raster {

// The arguments are those of `Setup`.
template <bool Direct, bool General>
class UnitWriter {
 public:
  // If the slots do not fit, what follows from them is still counted, which saves a replay.
  WL_DEVICE UnitWriter(const Frame& frame, const Queues& queues, simt::Warp warp, const Unit& unit, UnitSpace& space,
                       const Filter& filter, u32 slots)
      : frame_(frame),
        queues_(queues),
        warp_(warp),
        unit_(unit),
        space_(space),
        filter_(filter),
        slots_(slots),
        view_(unit.draw->view),
        cutout_(unit.draw->cutout) {
    const simt::Queue::Slots reserved = queues.record_queue().reserve(warp, unit.index, slots);
    first_record_ = reserved.first;
    fits_ = reserved.room == slots;
    if (!fits_ && warp.lane == 0) simt::raise_flag(&queues.counters->lost_slots);
    warp.sync();
    WL_NO_UNROLL
    for (u32 word = warp.lane; word < region_words(); word += simt::warp_size) space.regions[word] = 0;
    warp.sync();
  }

  // Gives the survivors that have to be clipped first, with their slots, to `space.to_clip`.
  WL_DEVICE void write_triangles(u32 survivors) {
    u32 to_clip = 0;
    for (u32 first = 0; first < survivors; first += simt::warp_size) {
      const PackedPrimitive primitive = space_.survivors[least(first + warp_.lane, survivors - 1)];
      Candidate candidate{};
      const bool present = first + warp_.lane < survivors, snapped = fetch_corners(space_, primitive, candidate);
      const u32 clipped_lanes = warp_.ballot(all_of(present, !snapped));
      const u32 clipped_before = to_clip + popcount(clipped_lanes & warp_.lanes_below());
      to_clip += popcount(clipped_lanes);
      if (all_of(present, !snapped)) space_.to_clip[clipped_before] = static_cast<u8>(first + warp_.lane);
      if (simt::speculate(snapped)) candidate.orient(filter_);
      const u32 clipped_slots = is_ordered() ? clipped_before * max_polygon_triangles : 0;
      write(all_of(present, snapped), candidate, primitive, first + warp_.lane - clipped_before + clipped_slots);
    }
  }

  template <class ClipPosition>
  WL_DEVICE void write_clipped(u32 count, const ClipPosition& clip_position) {
    const u32 own = warp_.lane % SharedPolygon::lanes;
    const View& view = frame_.views[view_];
    const vec2 guard_band = view.guard_band;
    if (!is_ordered()) slots_ -= count * max_polygon_triangles;
    warp_.sync();
    WL_NO_UNROLL
    for (u32 first = 0; first < count; first += simt::warp_size / SharedPolygon::lanes) {
      const u32 turn = first + warp_.lane / SharedPolygon::lanes;
      const u32 survivor = space_.to_clip[least(turn, count - 1)];
      const PackedPrimitive primitive = space_.survivors[survivor];
      SharedPolygon polygon(warp_, clip_position(primitive.corner(least(own, 2U))), turn < count);
      WL_NO_UNROLL
      for (u32 plane = 0; plane < clip_planes; ++plane) polygon.clip({plane, guard_band});
      Candidate candidate{};
      const bool exists = polygon.piece(view, candidate) && candidate.orient(filter_);
      const u32 packed = warp_.ballot(all_of(exists, !is_ordered()));
      const u32 slot = is_ordered() ? survivor + turn * (max_polygon_triangles - 1) + own
                                    : slots_ + popcount(packed & warp_.lanes_below());
      slots_ += popcount(packed);
      write(exists, candidate, primitive, slot);
      if (all_of(is_ordered(), !exists, turn < count, own < max_polygon_triangles)) leave_blank(slot);
    }
  }

  template <class ClipPosition>
  WL_DEVICE void write_strokes(u32 survivors, const ClipPosition& clip_position) {
    if (warp_.lane == 0) simt::raise_flag(&queues_.counters->has_strokes);
    WL_NO_UNROLL
    for (u32 slot = warp_.lane; slot - warp_.lane < 2 * survivors; slot += simt::warp_size) {
      const PackedPrimitive primitive = space_.survivors[least(slot / 2, survivors - 1)];
      const Topology topology = unit_.draw->mesh.topology;
      Candidate candidate{};
      const bool snapped = General && fetch_corners(space_, primitive, candidate);
      Stroke stroke{candidate.a, candidate.b, {}};
      if (snapped) stroke.widen(topology, frame_.style);
      bool exists = slot < 2 * survivors &&
                    (snapped || stroke.build(clip_position(primitive.corner(0)), clip_position(primitive.corner(1)),
                                             topology, frame_.views[view_], frame_.style));
      candidate = stroke.half(slot % 2);
      exists = exists && candidate.orient(filter_);
      if (General && exists && filter_.reach == 0 && candidate.extent < Edges::tiny_extent) {
        exists = may_cover_a_centre(candidate);
      }
      candidate.front = true;
      write(exists, candidate, primitive, slot);
      if (!exists && slot < 2 * survivors) leave_blank(slot);
    }
  }

  WL_DEVICE void post() const {
    if (counts_pieces()) post_handfuls();
    if (is_tiled()) post_parcels();
  }

 private:
  static constexpr u32 region_columns = 32 * region_words_per_row;
  static constexpr u32 no_region = ~0U;

  WL_DEVICE bool is_ordered() const { return !Direct && queues_.arrivals != nullptr; }
  WL_DEVICE bool counts_pieces() const { return (Direct || General) && queues_.counts_pieces; }
  WL_DEVICE bool is_tiled() const { return !(Direct || General) || queues_.handfuls == nullptr; }

  // They are counted even where tiles are drawn, so that the host can choose. Only tiles take cutouts.
  WL_DEVICE void post_handfuls() const {
    constexpr u32 most = Handful::too_many * simt::warp_size;
    const u32 count = divide_up(cutout_ ? most : least(warp_.sum(least(pieces_, most)), most), simt::warp_size);
    if (is_tiled()) {
      auto& shard = queues_.counters->handfuls.shards[unit_.index % simt::queue_shards];
      if (warp_.lane == 0) simt::accumulate(&shard.count, count);
      return;
    }
    const simt::Queue::Slots slots = queues_.handful_queue().reserve(warp_, unit_.index, count);
    WL_NO_UNROLL
    for (u32 i = warp_.lane; i < slots.room; i += simt::warp_size) {
      queues_.handfuls[slots.first + i] = {first_record_, all_of(fits_, !cutout_) ? slots_ : 0, i, view_};
    }
  }

  WL_DEVICE void post_parcels() const {
    const bool large = warp_.any(has_large_);
    if (large && warp_.lane == 0) simt::raise_flag(&queues_.counters->has_large_units);
    const u32 unit_and_count = static_cast<u32>(large) << 31 | unit_.index << unit_record_bits | (fits_ ? slots_ : 0);
    const auto post = [&](u32 slot, u32 region) {
      const ivec2 origin(region % region_columns * Bins::total_width, region / region_columns * Bins::total_height);
      queues_.parcels[slot] = {first_record_, unit_and_count, BinPlace::at(view_, origin)};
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
      const auto [before, total] = warp_.offsets(popcount(bits));
      if (total == 0) continue;
      const simt::Queue::Slots slots = reserve_parcels(total);
      WL_NO_UNROLL
      for (u32 i = before; bits != 0 && i < slots.room; ++i) {
        post(slots.first + i, word * 32 + take_highest_bit(bits));
      }
    }
  }

  WL_DEVICE u32 region_words() const {
    return divide_up<u32>(frame_.size.y, Bins::total_height) * region_words_per_row;
  }

  WL_DEVICE void leave_blank(u32 slot) const {
    if (fits_) queues_.records.summaries[first_record_ + slot] = {0};
  }

  // A collective.
  WL_DEVICE void write(bool exists, const Candidate& candidate, PackedPrimitive primitive, u32 slot) {
    const Box bins = cells_around<Bins>(candidate.box);
    const u32 bin = (view_ * frame_.bin_rows() + bins.low.y) * frame_.bin_columns() + bins.low.x;
    const bool compact = candidate.extent < Records::compact_extent;
    const u32 peers = is_tiled() ? warp_.peers(all_of(exists, compact) ? bin : ~0U) : 0;
    if (!exists) return;
    if (fits_) {
      const Triangle triangle = candidate.finish(unit_.id_of(space_, primitive), cutout_, frame_.style);
      queues_.records.store(first_record_ + slot, triangle, candidate.box, compact);
    }
    if (counts_pieces()) pieces_ += Pieces(candidate.box).count;
    if (!is_tiled()) return;
    has_large_ |= !compact;
    note_regions(candidate.box);
    if (!compact) return;

    // Its bins, at most 2x2, are known here, so bin raster need not count it. Lanes in one bin would take turns at
    // the counter, so the first counts for all.
    const bool wide = bins.high.x - bins.low.x > 1, tall = bins.high.y - bins.low.y > 1;
    if ((peers & warp_.lanes_below()) == 0) simt::accumulate(&queues_.cursor(bin), popcount(peers));
    if (wide) simt::accumulate(&queues_.cursor(bin + 1), 1);
    if (tall) simt::accumulate(&queues_.cursor(bin + frame_.bin_columns()), 1);
    if (all_of(wide, tall)) simt::accumulate(&queues_.cursor(bin + frame_.bin_columns() + 1), 1);
  }

  WL_DEVICE void note_regions(const Box& pixels) {
    const glm::uvec2 size(Bins::total_width, Bins::total_height);
    const glm::uvec2 low = glm::uvec2(pixels.low) / size, high = glm::uvec2(pixels.high - 1) / size;
    const u32 region = low.y * region_columns + low.x;
    if (all_of(low.x == high.x, low.y == high.y)) {
      if (region_ == no_region) region_ = region;
      if (region_ == region) return;
      scattered_ = true;
      simt::atomic_or(&space_.regions[region / 32], 1U << region % 32);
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
    if (slots.room < count && warp_.lane == 0) simt::raise_flag(&queues_.counters->lost_slots);
    return slots;
  }

  const Frame& frame_;
  const Queues& queues_;
  simt::Warp warp_;
  Unit unit_;
  UnitSpace& space_;
  Filter filter_;
  u32 slots_, view_;
  bool cutout_;
  u32 first_record_;
  bool fits_;
  // Of this lane's records. Most units lie in one region, and then the bitmap of regions is not needed.
  u32 region_ = no_region;
  bool scattered_ = false, has_large_ = false;
  u32 pieces_ = 0;
};

}  // namespace warpline::raster
