// A checked graph of passes. Build one here, or load one from JSON with pipeline_file.h.
#pragma once

#include <set>

#include "pipelines/pass.h"

namespace warpline {

// What a node is given for one key: a value, or edges such as "draw.color".
struct Argument {
  Setting setting;
  std::vector<std::string> edges;
  std::string origin;  // where it was written, for messages
  std::string flag;    // the pipeline parameter that it came through, if any

  Argument() = default;
  Argument(Setting value) : setting(std::move(value)) {}
  Argument(bool value) : setting(value) {}
  Argument(int value) : setting(value) {}
  Argument(double value) : setting(value) {}
  Argument(Numbers value) : setting(std::move(value)) {}
  // "@node.port" is an edge.
  Argument(const char* text);
};

using Arguments = std::map<std::string, Argument>;

class Graph {
 public:
  struct Link {
    size_t node, port;
  };
  struct Node {
    std::string name, type, origin;
    std::unique_ptr<Pass> pass;  // null if the type is unknown
    Arguments arguments;
    Ports ports;
    std::vector<std::pair<std::string, Link>> links;           // for each connected input, its source
    std::vector<std::pair<std::string, Link>> previous_links;  // the same for edges that read the frame before
    std::vector<std::string> unset;                            // required keys that wait for a pipeline parameter
    bool writes_file = false;
  };

  void add(std::string name, const std::string& type, Arguments arguments = {}, std::string origin = {});
  void add(std::string name, std::unique_ptr<Pass> pass, Arguments arguments = {});

  template <class T>
  void add_constant(std::string name, T value) {
    add(std::move(name), std::make_unique<Constant<T>>(std::move(value)));
  }

  // Makes "name" or "name.port" another name for an edge. A nested pipeline's outputs are these.
  void alias(const std::string& name, std::string edge) { aliases_[name] = std::move(edge); }
  // Has `link` check an edge that no node may read.
  void expect_output(std::string edge, std::string origin) {
    expected_.emplace_back(std::move(edge), std::move(origin));
  }
  void report(std::string problem);

  // Assigns parameters and connects edges. Throws one error that lists every problem of the graph.
  void link();

  // Throws if there is no such port.
  Link find_output(std::string edge) const;
  std::string to_graphviz() const;
  // "node.port"
  std::string name_of(Link link) const;
  // The existing files that its parameters name for reading, and those that they include.
  std::set<std::filesystem::path> input_files() const;

  std::vector<Node> nodes;
  std::vector<size_t> order;  // each node after its sources; set by `link`

 private:
  template <class Step>
  void attempt(const std::string& origin, const Step& step);
  void assign_all(Node& node);
  void assign(Node& node, const std::string& key, const Argument& argument);
  void connect(Node& node, const Ports::InputPort& input, const Argument& argument);
  void check_complete(Node& node);
  void sort();

  std::map<std::string, size_t> indices_;
  std::map<std::string, std::string> aliases_;
  std::vector<std::pair<std::string, std::string>> expected_;
  std::vector<std::string> problems_;
  bool linked_ = false;
};

}  // namespace warpline
