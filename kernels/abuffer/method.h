// Makes a fine-raster target of a transparency method that keeps a bounded state for each pixel. A method has:
//   State load(u32 pixel, bool resumes)     `resumes` is set if an earlier batch has stored it
//   void add(State&, const Pixel&, Layer)   in the order of the bin's list
//   void store(u32 pixel, const State&)
#pragma once

#include "kernels/abuffer/colors.h"

namespace warpline::abuffer {

template <class Method>
struct MethodTarget {
  static constexpr bool multisampled = false, hides = false, is_heavy = true;
  static constexpr u32 blocks_per_processor = Method::shades ? 4 : 8;
  struct Pixel {
    typename Method::State state;
    u32 index;
    i32 floor;
  };
  struct Prepared {
    u32 tag;
  };
  Method method;
  Occluders occluders;

  WL_DEVICE Pixel load(const raster::Frame& /*frame*/, size_t at, bool resumes) const {
    const auto index = static_cast<u32>(at);
    return {method.load(index, resumes), index, occluders.floor(index)};
  }

  WL_DEVICE void store(const raster::Frame& /*frame*/, size_t /*at*/, const Pixel& pixel) const {
    method.store(pixel.index, pixel.state);
  }

  WL_DEVICE void prepare(const raster::Frame& /*frame*/, const raster::Triangle& triangle, uvec3 /*near*/,
                         Prepared& prepared) const {
    prepared.tag = Layer::tag_of(triangle.id, triangle.front);
  }

  WL_DEVICE void merge(const raster::Frame& /*frame*/, Pixel& pixel, const raster::Hit<1>& hit,
                       const Prepared& prepared) const {
    const float depth = raster::depth_of(hit.keys[0]);
    if (bit_cast<i32>(depth) < pixel.floor) return;
    method.add(pixel.state, {hit.pixel, pixel.index}, Layer::of(depth, prepared.tag));
  }
};

}  // namespace warpline::abuffer
