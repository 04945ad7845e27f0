#include <fmt/format.h>
#include <stb_image.h>

#include "host/io/files.h"
#include "host/io/mesh_files.h"

namespace warpline {

Bitmap decode_bitmap(std::string_view bytes) {
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto size = static_cast<int>(std::min<size_t>(bytes.size(), std::numeric_limits<int>::max()));
  Bitmap bitmap;
  int channels = 0;
  if (stbi_info_from_memory(data, size, &bitmap.size.x, &bitmap.size.y, &channels) != 0 &&
      greatest<u32>(bitmap.size.x, bitmap.size.y) > shading::max_texture_side) {
    throw std::runtime_error(fmt::format("a texture's sides may be at most {}", shading::max_texture_side));
  }
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_memory(data, size, &bitmap.size.x, &bitmap.size.y, &channels, 4), stbi_image_free);
  if (!pixels) throw std::runtime_error(fmt::format("not a valid PNG or JPEG: {}", stbi_failure_reason()));
  bitmap.rgba.assign(pixels.get(), pixels.get() + size_t{4} * bitmap.size.x * bitmap.size.y);
  return bitmap;
}

Bitmap load_bitmap(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  return naming_file(path, [&] { return decode_bitmap(bytes); });
}

namespace {

class SetMaterial final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.input("mesh", scene_, "all of its materials are replaced");
    pass.color("color", material_.base_color, "linear base colour and alpha");
    pass.file("texture", texture_, "a PNG or JPEG that multiplies it", Need::optional);
    pass.param("wrap", wrap_, {"repeat", "clamp", "mirror"}, "of the texture");
    pass.color("emissive", emissive_, "linear light that it gives off");
    pass.param("metallic", material_.metallic, Range{0, 1}, "as in glTF");
    pass.param("roughness", material_.roughness, Range{0, 1}, "as in glTF");
    pass.param("alpha_mode", material_.alpha_mode, {"opaque", "mask", "blend"}, "what alpha does");
    pass.param("alpha_cutoff", material_.alpha_cutoff, Range{0, 1}, "a mask has holes where alpha is below this");
    pass.param("double_sided", material_.double_sided, "if false, culling by material drops its back faces");
    pass.param("unlit", material_.unlit, "show the base colour as it is");
    pass.output("output", output_, "the same geometry");
  }

  void prepare(const Context& /*context*/) override {
    material_.emissive = emissive_;
    if (!texture_.empty()) {
      const auto decode = [bytes = read_file(texture_), path = texture_] {
        return naming_file(path, [&] { return decode_bitmap(bytes); });
      };
      material_.base_color_map = std::make_shared<const TextureImage>(TextureImage{decode, true, {wrap_, wrap_}});
    }
    Scene scene = *scene_;
    scene.materials = {material_};
    for (Instance& instance : scene.instances) instance.material = 0;
    output_.set(std::move(scene));
  }

 private:
  Input<Scene> scene_;
  Material material_;
  vec4 emissive_{0, 0, 0, 1};
  std::filesystem::path texture_;
  shading::Wrap wrap_ = shading::Wrap::repeat;
  Output<Scene> output_;
};

const Registration<SetMaterial> registration("material", "Gives a mesh one metallic-roughness material");

}  // namespace
}  // namespace warpline
