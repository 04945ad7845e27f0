#include "host/io/mesh/texture_batches.h"

#include <mutex>
#include <utility>

#include "pipelines/parallel.h"

namespace warpline {
namespace {

class Batches {
 public:
  size_t add(std::function<Bitmap()> decode) {
    decoders_.push_back(std::move(decode));
    return decoders_.size() - 1;
  }

  Bitmap decode(size_t index) {
    if (std::optional<Bitmap> ready = claim(index)) return std::move(*ready);
    std::vector<Bitmap> batch(std::min(usable_cores(), decoders_.size() - index));
    for_each_task(batch.size(), [&](size_t i) {
      try {
        batch[i] = decoders_[index + i]();
      } catch (const std::exception&) {
        if (i == 0) throw;  // Another fails only when it is asked for.
      }
    });
    Bitmap asked = std::exchange(batch[0], {});
    const std::scoped_lock lock(mutex_);
    first_ = index;
    batch_ = std::move(batch);
    return asked;
  }

 private:
  std::optional<Bitmap> claim(size_t index) {
    const std::scoped_lock lock(mutex_);
    if (index - first_ >= batch_.size() || batch_[index - first_].rgba.empty()) return std::nullopt;
    return std::exchange(batch_[index - first_], {});
  }

  std::vector<std::function<Bitmap()>> decoders_;
  std::mutex mutex_;
  size_t first_ = 0;
  std::vector<Bitmap> batch_;  // only the latest, so that those which nothing asks for do not pile up
};

}  // namespace

void decode_textures_in_batches(Scene& scene) {
  using Map = std::shared_ptr<const TextureImage>;
  const auto batches = std::make_shared<Batches>();
  std::map<Map, Map> replaced;
  for (Material& material : scene.materials) {
    for (Map* map :
         {&material.base_color_map, &material.metallic_roughness_map, &material.emissive_map, &material.normal_map}) {
      if (!*map) continue;
      Map& batched = replaced[*map];
      if (!batched) {
        TextureImage image = **map;
        image.decode = [batches, index = batches->add(std::move(image.decode))] { return batches->decode(index); };
        batched = std::make_shared<const TextureImage>(std::move(image));
      }
      *map = batched;
    }
  }
}

}  // namespace warpline
