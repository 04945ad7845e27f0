// The transparency methods that are compared with the A-buffer. Keep one for each picture of a frame.
#pragma once

#include "kernels/abuffer/colors.h"
#include "pipelines/abuffer/abuffer.h"

namespace warpline {

// What a method draws, and where to.
struct TransparencyJob {
  TransparentLayers layers;
  abuffer::AnyColors colors;
  abuffer::Picture picture;
};

class OtherMethods {
 public:
  // A graph of two launches for each layer has to stay within what a driver builds in seconds.
  static constexpr u32 most_peeled_layers = 16384;

  // For `Rasterizer::tile`: from far to near by centroid.
  void sort_triangles(simt::Stream& stream, const raster::Frame& frame, const raster::Queues& queues);

  static void k_buffer(simt::Stream& stream, const TransparencyJob& job, u32 k, bool stencil_routed);
  void peel(simt::Stream& stream, const TransparencyJob& job, bool dual);
  void link_lists(simt::Stream& stream, const TransparencyJob& job);
  // With no rounds of stochastic samples, weights come from depth.
  static void sum_by_weight(simt::Stream& stream, const TransparencyJob& job, u32 rounds, u32 seed);

 private:
  SegmentSorter sorter_;
  Parts parts_;
  u32 deepest_ = 1;
};

}  // namespace warpline
