// Shapes and values as HLO text has them: arrays with layouts, nested in tuples.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/ir.h"
#include "xla/hlo/text/scanner.h"

namespace kiln::text {

struct Tree {
  bool is_tuple = false;
  std::vector<Tree> elements;

  // Of a leaf.
  Shape shape;
  Dimensions layout;  // Minor to major.
  bool is_tiled = false;
  Value value;

  static Tree Tuple(ValueSpan values);
  static Tree Of(ValueSpan values);  // A leaf for one value, and otherwise a tuple.

  std::vector<Tree*> Leaves();
  std::vector<const Tree*> Leaves() const;
  Shapes LeafShapes() const;
  Values LeafValues() const;
  std::vector<Dimensions> LeafLayouts() const;  // Empty if all are row-major.
};

// Finds the leaves of a tree by their paths.
class LeafPaths {
 public:
  explicit LeafPaths(const Tree& root);
  // Reads a path such as "{1,0}" from a node of the tree, and returns the position of its leaf among all.
  int64_t Parse(Scanner& scanner, const Tree& from) const;

 private:
  absl::flat_hash_map<const Tree*, int64_t> positions_;
};

Dimensions RowMajorLayout(int64_t rank);
bool SeesShape(Scanner& scanner);
Tree ParseShape(Scanner& scanner);

// "f32[2], s32[3,4]{0,1}". There is a layout for every shape or for none.
std::string ShapeListText(const Shapes& shapes, const std::vector<Dimensions>& layouts = {});
// The same, in brackets unless there is exactly one shape.
std::string TupleText(const Shapes& shapes, const std::vector<Dimensions>& layouts = {});

}  // namespace kiln::text
