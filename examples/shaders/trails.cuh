// For the pass `image_shader`: what was bright in earlier frames fades slowly.
struct Params {
  Image image;         // this frame
  Image history = {};  // this pass's output in the previous frame
  float fade = 0.8;    // the share that is left after a frame [0, 1]
};

WL_DEVICE vec4 image_shader(const Params& params, ivec2 pixel, ivec2) {
  return max(params.image.at(pixel), params.fade * params.history.at(pixel));
}
