// One HTML page that needs no other file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace warpline {

// `inputs` are benchmark results, sweeps or their folders, pipelines and pictures. The first picture is the others'
// reference. Pictures are encoded by way of a temporary file in `scratch_folder`.
std::string make_report(const std::string& title, const std::vector<std::filesystem::path>& inputs,
                        const std::filesystem::path& scratch_folder);

}  // namespace warpline
