#include "host/io/mesh/gltf_parser.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "host/io/files.h"

namespace warpline::gltf {
namespace {

constexpr std::array<std::string_view, 8> supported_extensions{
    "KHR_lights_punctual",   "KHR_materials_unlit",   "KHR_materials_emissive_strength",
    "KHR_mesh_quantization", "KHR_texture_transform", "EXT_mesh_gpu_instancing",
    draco_extension,         meshopt_extension};

constexpr size_t glb_header_bytes = 20;

bool is_binary(std::string_view bytes) { return bytes.starts_with("glTF"); }

std::string_view json_of(std::string_view bytes) {
  if (!is_binary(bytes)) return bytes;
  std::array<u32, 5> header{};
  std::memcpy(header.data(), bytes.data(), least(bytes.size(), glb_header_bytes));
  if (bytes.size() < greatest<size_t>(header[2], glb_header_bytes + header[3])) {
    throw std::runtime_error("it is cut short");
  }
  if (header[1] != 2) throw std::runtime_error(fmt::format("it is glTF {}, and only 2 is read", header[1]));
  return bytes.substr(glb_header_bytes, header[3]);
}

// The parser recurses.
void check_nesting(std::string_view json) {
  constexpr i64 most = 256;
  i64 depth = 0;
  for (size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '"') {
      for (++i; i < json.size() && json[i] != '"'; ++i) i += json[i] == '\\' ? 1 : 0;
    } else if (json[i] == '[' || json[i] == '{') {
      if (++depth > most) throw std::runtime_error(fmt::format("its JSON nests deeper than {}", most));
    } else if (json[i] == ']' || json[i] == '}') {
      --depth;
    }
  }
}

// tinygltf refuses what compression leaves without data: meshopt's stand-in buffers, and Draco's indices.
std::string without_stand_ins(std::string_view bytes) {
  const std::string_view text = json_of(bytes);
  nlohmann::json json = nlohmann::json::parse(text);
  const auto extension = [](const nlohmann::json& object, const char* name) {
    return object.value("extensions", nlohmann::json::object()).value(name, nlohmann::json());
  };
  for (nlohmann::json& buffer : json["buffers"]) {
    const nlohmann::json meshopt = extension(buffer, meshopt_extension);
    const bool is_chunk = is_binary(bytes) && &buffer == &json["buffers"].front();
    if ((!buffer.contains("uri") && !is_chunk) || (meshopt.is_object() && meshopt.value("fallback", false))) {
      buffer = {{"uri", "data:application/octet-stream;base64,AA=="}, {"byteLength", 1}};
    }
  }
  for (nlohmann::json& mesh : json["meshes"]) {
    for (nlohmann::json& primitive : mesh.at("primitives")) {
      if (!extension(primitive, draco_extension).is_null()) primitive.erase("indices");
    }
  }
  std::string changed = json.dump();
  if (!is_binary(bytes)) return changed;
  changed.resize(divide_up<size_t>(changed.size(), 4) * 4, ' ');
  const auto length = static_cast<u32>(changed.size());
  changed = std::string(bytes.substr(0, glb_header_bytes)) + changed +
            std::string(bytes.substr(glb_header_bytes + text.size()));
  const auto total = static_cast<u32>(changed.size());
  std::memcpy(&changed[8], &total, 4);
  std::memcpy(&changed[12], &length, 4);
  return changed;
}

bool keep_encoded(tinygltf::Image* image, int /*index*/, std::string* /*error*/, std::string* /*warning*/,
                  int /*width*/, int /*height*/, const unsigned char* bytes, int size, void* /*user*/) {
  if (image->bufferView < 0) image->image.assign(bytes, bytes + size);
  return true;
}

// It looks only beside the file, and never at a pipe or a device.
tinygltf::FsCallbacks plain_files() {
  tinygltf::FsCallbacks callbacks{};
  callbacks.FileExists = [](const std::string& path, void*) { return path.starts_with('/') && is_plain_file(path); };
  callbacks.ExpandFilePath = [](const std::string& path, void*) { return path; };
  callbacks.ReadWholeFile = tinygltf::ReadWholeFile;
  return callbacks;
}

tinygltf::Model load(std::string_view bytes, const std::filesystem::path& path) {
  if (bytes.size() > std::numeric_limits<u32>::max()) throw std::runtime_error("a glTF file may hold at most 4 GiB");
  tinygltf::TinyGLTF parser;
  parser.SetImageLoader(keep_encoded, nullptr);
  parser.SetFsCallbacks(plain_files());
  tinygltf::Model model;
  std::string error, warning;
  const std::string folder = std::filesystem::absolute(path).parent_path().string();
  const bool parsed =
      is_binary(bytes)
          ? parser.LoadBinaryFromMemory(&model, &error, &warning, reinterpret_cast<const unsigned char*>(bytes.data()),
                                        bytes.size(), folder)
          : parser.LoadASCIIFromString(&model, &error, &warning, bytes.data(), bytes.size(), folder);
  for (const std::string& extension : model.extensionsRequired) {
    if (std::ranges::find(supported_extensions, extension) == supported_extensions.end()) {
      throw std::runtime_error(fmt::format("it requires the extension {}, which is not supported", extension));
    }
  }
  const auto first_line = [](const std::string& text) { return text.substr(0, least<size_t>(text.find('\n'), 300)); };
  if (!parsed) throw std::runtime_error("not valid glTF, or cut short: " + first_line(error));
  if (model.asset.version.starts_with('1')) throw std::runtime_error("it is glTF 1, and only 2 is read");
  if (!warning.empty()) warn(path, first_line(warning));
  return model;
}

}  // namespace

tinygltf::Model parse(std::string_view bytes, const std::filesystem::path& path) {
  const std::string_view json = json_of(bytes);
  check_nesting(json);
  tinygltf::Model model;
  if (json.find(draco_extension) != std::string_view::npos || json.find(meshopt_extension) != std::string_view::npos) {
    model = load(without_stand_ins(bytes), path);
    decompress(model);
  } else {
    model = load(bytes, path);
  }
  if (!model.skins.empty()) warn(path, "skins are not applied");
  return model;
}

}  // namespace warpline::gltf
