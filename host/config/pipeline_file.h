// Pipelines in JSON: see docs/pipelines.md.
#pragma once

#include "host/config/graph.h"

namespace warpline {

// What a user adds to a pipeline's file.
struct Request {
  std::map<std::string, Setting> params;
  std::vector<std::pair<std::string, Setting>> sets;   // "node.key" and its value
  std::vector<std::pair<std::string, Setting>> dumps;  // "node.port" and a file for it
};

struct Pipeline {
  struct Param {
    std::string name, type, about;
    Setting preset;
  };
  // Each name is a parameter, or "node.key".
  struct Sweep {
    std::vector<std::pair<std::string, std::vector<Setting>>> vary;
    std::vector<std::pair<std::string, Setting>> against;
  };
  std::string about;
  std::vector<Param> params;
  std::vector<std::pair<std::string, std::string>> outputs;  // each one's name and edge
  Sweep sweep;
  std::set<std::filesystem::path> files;  // its own, those of nested pipelines, and plugins
  Graph graph;                            // linked
};

// `source` is the name of a shipped pipeline, or a file.
Pipeline load_pipeline(const std::string& source, const Request& request = {});

// Its own files and its inputs.
std::set<std::filesystem::path> files_read_by(const Pipeline& pipeline);

// A shared library whose passes register themselves. It stays loaded.
void load_plugin(const std::filesystem::path& library);

std::vector<std::string> shipped_pipelines();

}  // namespace warpline
