// For the pass `draw`: a vertex shader that moves the surface, varyings of its own, and a blend shader.
struct Params {
  float amplitude = 0.06;          // of the ripple [0, 1]
  float time = 0;                  // the pass's own, so --frames moves it
  int lines = 40;                  // across the mesh [1, 1000]
  vec3 crest = {1.0, 0.5, 0.1};    // colour
  vec3 trough = {0.05, 0.2, 1.0};  // colour
};

struct Varyings {
  vec2 uv;
  float height;
};

WL_DEVICE vec4 vertex_shader(const Params& params, const Scene& scene, const Vertex& vertex, Varyings& out) {
  SurfaceVaryings surface;
  scene.transform(vertex, surface);
  out = {surface.uv, cosf(14 * length(vertex.position) - 6 * params.time)};
  return transform_point(vertex.draw->clip_from_object, vertex.position + vec3(0, params.amplitude * out.height, 0));
}

// Grid lines about a pixel wide at any distance, from the derivatives.
WL_DEVICE vec4 fragment_shader(const Params& params, const Scene&, raster::Fragment<Varyings>& fragment) {
  const auto lines = static_cast<float>(params.lines);
  const vec2 pixel = lines * (abs(fragment.ddx.uv) + abs(fragment.ddy.uv));
  const vec2 to_line = abs(fract(lines * fragment.in.uv + 0.5F) - 0.5F) / pixel;
  const float line = saturate(1 - fminf(to_line.x, to_line.y));
  return {mix(params.trough, params.crest, 0.5F + 0.5F * fragment.in.height) * line, 1};
}

WL_DEVICE void blend_shader(const Params&, vec4& target, vec4 source) { target = max(target, source); }
