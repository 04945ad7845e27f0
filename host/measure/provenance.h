// What someone needs to know to repeat a measurement.
#pragma once

#include "host/config/pipeline_file.h"

namespace warpline {

using Notes = std::map<std::string, std::string>;

// The format's version, the commit, the device and the state of its cache.
Notes provenance(const simt::Device& device, simt::Cache cache);

// Adds "crc32 of NAME". A second file of the same name goes by its whole path.
void add_checksum(Notes& notes, const std::filesystem::path& file, const std::string& checksum);
std::string checksum_of(const std::filesystem::path& file);

// The named nodes in a line, such as "scene=shape(); draw=rasterize(scene)". A "~" marks the previous frame.
std::string outline_of(const Graph& graph, const std::vector<std::string>& nodes);

}  // namespace warpline
