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
  std::string about;
  std::vector<Param> params;
  Graph graph;  // linked
};

// `source` is the name of a shipped pipeline, or a file.
Pipeline load_pipeline(const std::string& source, const Request& request = {});

std::vector<std::string> shipped_pipelines();

}  // namespace warpline
