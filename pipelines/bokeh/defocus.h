// The methods of depth of field. Each blurs three channels of one view.
#pragma once

#include "kernels/bokeh/defocus.h"
#include "pipelines/bokeh/aperture.h"
#include "pipelines/bokeh/images.h"

namespace warpline::bokeh {

// The methods that sum over circles of confusion, and their tables on the device.
class CircleMethods {
 public:
  CircleMethods() = default;
  CircleMethods(simt::Device& device, const Aperture& aperture, float max_radius);

  void gather(simt::Stream& stream, const Channels& image, const Circles& circles) const;
  void scatter(simt::Stream& stream, const Channels& image, const Circles& circles) const;
  void layered(simt::Stream& stream, const Channels& image, const Circles& circles) const;

 private:
  template <class Method>
  void record(simt::Stream& stream, std::string_view name, const Channels& image, const Circles& circles,
              const Method& method) const;

  i32 reach_ = 0;
  float unit_area_ = 0;
  simt::Buffer<Gauges> gauges_;
  simt::Buffer<CircleRange> gauge_ranges_;
  simt::Buffer<Chord> chords_;
  ApertureTables tables_{};
  simt::Buffer<Layered::Slice> slices_;
};

void diffuse(simt::Stream& stream, const Channels& image, const Circles& circles);

}  // namespace warpline::bokeh
