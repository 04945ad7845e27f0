#include "host/measure/provenance.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <fstream>

#include "host/io/files.h"
#include "warpline_commit.h"

namespace warpline {

Notes provenance(const simt::Device& device, simt::Cache cache) {
  if (cache == simt::Cache::flushed && !device.is_gpu()) throw std::runtime_error("--cache flushed needs a GPU");
  Notes notes = device.provenance();
  notes.insert({{"warpline_format", "1"},
                {"commit", WARPLINE_COMMIT},
                {"cache", cache == simt::Cache::warm ? "warm" : "flushed"}});
  std::ifstream driver("/proc/driver/nvidia/version");
  if (std::string line; device.is_gpu() && std::getline(driver, line)) notes["gpu_driver"] = line;
  return notes;
}

std::string checksum_of(const std::filesystem::path& file) {
  const std::string bytes = read_file(file);
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

void add_checksum(Notes& notes, const std::filesystem::path& file, const std::string& checksum) {
  if (notes.emplace("crc32 of " + file.filename().string(), checksum).first->second == checksum) return;
  notes["crc32 of " + (file.has_parent_path() ? file : "." / file).string()] = checksum;
}

std::string outline_of(const Graph& graph, const std::vector<std::string>& nodes) {
  const std::set<std::string> wanted(nodes.begin(), nodes.end());
  std::vector<std::string> parts;
  for (const size_t index : graph.order) {
    const Graph::Node& node = graph.nodes[index];
    if (!wanted.contains(node.name)) continue;
    std::set<std::string> sources;
    for (const auto& [input, link] : node.links) sources.insert(graph.nodes[link.node].name);
    for (const auto& [input, link] : node.previous_links) sources.insert("~" + graph.nodes[link.node].name);
    parts.push_back(fmt::format("{}={}({})", node.name, node.type, fmt::join(sources, ",")));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace warpline
