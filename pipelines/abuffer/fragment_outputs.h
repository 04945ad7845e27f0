// The outputs that describe a frame's fragments. They come from the A-buffer, whichever method makes the picture.
#pragma once

#include "pipelines/abuffer/methods.h"
#include "pipelines/pass.h"

namespace warpline {

class FragmentOutputs {
 public:
  void describe(Ports& pass);
  bool wanted() const { return counts_.wanted || needs_order(); }
  bool wants_colors() const { return nearest_.colors.wanted || all_.colors.wanted; }
  void record(simt::Stream& stream, const TransparencyJob& job, Storage storage);

 private:
  struct Table {
    Output<Array> depth, ids, colors;

    bool wanted() const { return depth.wanted || ids.wanted || colors.wanted; }
  };

  bool needs_order() const { return thickness_.wanted || nearest_.wanted() || all_.wanted() || offsets_.wanted; }
  const u32* count_and_scan(simt::Stream& stream, const TransparentLayers& layers);

  u32 layers_ = 4;
  Output<Array> counts_, thickness_, offsets_;
  Table nearest_, all_;
  u32 fragments_ = 0;  // in the last frame
  ABuffer abuffer_;
};

}  // namespace warpline
