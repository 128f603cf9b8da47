#include "xla/hlo/text/tree.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "xla/base/limits.h"

namespace kiln::text {
namespace {

template <typename Node>
void CollectLeaves(Node& tree, std::vector<Node*>& leaves) {
  if (!tree.is_tuple) leaves.push_back(&tree);
  for (Node& element : tree.elements) CollectLeaves(element, leaves);
}

// A brace that opens a layout touches its shape, unlike one that opens a computation or a constant.
bool SeesLayout(const Scanner& scanner) {
  const std::string_view rest = scanner.RestWithSpace();
  return rest.size() > 1 && rest[0] == '{' &&
         (absl::ascii_isdigit(rest[1]) || rest[1] == '}' || rest[1] == ':');
}

void ParseLayout(Scanner& scanner, Tree& leaf) {
  const size_t start = scanner.Position();
  scanner.Expect("{");
  leaf.layout.clear();
  while (scanner.ok() && !scanner.Sees(":") && !scanner.Sees("}")) {
    if (!leaf.layout.empty()) scanner.Expect(",");
    leaf.layout.push_back(scanner.Integer());
  }
  // What follows says how and where a device stores the array.
  if (scanner.Eat(":")) leaf.is_tiled = absl::StrContains(scanner.Blob(), "T(");
  scanner.Expect("}");
  if (!std::ranges::is_permutation(leaf.layout, Sequence(leaf.shape.rank()))) {
    scanner.FailAt(start, "this layout does not list each dimension of ", leaf.shape, " once");
  }
}

Tree ParseArrayShape(Scanner& scanner) {
  const size_t start = scanner.Position();
  if (!scanner.SeesNameThen('[')) scanner.FailExpecting("a shape");
  const std::string_view name = scanner.Name();
  const std::optional<ElementType> type = ElementTypeNamed(name);
  if (!type) scanner.FailAt(start, "unknown element type '", name, "'");
  Tree leaf{.shape = {type.value_or(ElementType::kToken)}};
  scanner.List("[", "]", [&] {
    if (scanner.Sees("<=") || scanner.Sees("?")) scanner.Fail("dynamic sizes are not supported");
    leaf.shape.dimensions.push_back(scanner.Integer());
  });
  if (!scanner.Check(start, CheckLimits(leaf.shape))) return {};
  leaf.layout = RowMajorLayout(leaf.shape.rank());
  if (SeesLayout(scanner)) ParseLayout(scanner, leaf);
  return leaf;
}

Tree ParseNestedShape(Scanner& scanner, int depth) {
  if (depth > kMaxValueDepth) scanner.Fail("tuples nest more than ", kMaxValueDepth, " deep");
  if (!scanner.Sees("(")) return ParseArrayShape(scanner);
  Tree tuple{.is_tuple = true};
  scanner.List("(", ")", [&] { tuple.elements.push_back(ParseNestedShape(scanner, depth + 1)); });
  return tuple;
}

}  // namespace

Tree Tree::Tuple(ValueSpan values) {
  Tree tuple{.is_tuple = true};
  for (Value value : values) tuple.elements.push_back(Of({value}));
  return tuple;
}

Tree Tree::Of(ValueSpan values) {
  if (values.size() != 1) return Tuple(values);
  const Shape& shape = values[0].shape();
  return {.shape = shape, .layout = RowMajorLayout(shape.rank()), .value = values[0]};
}

std::vector<Tree*> Tree::Leaves() {
  std::vector<Tree*> leaves;
  CollectLeaves(*this, leaves);
  return leaves;
}

std::vector<const Tree*> Tree::Leaves() const {
  std::vector<const Tree*> leaves;
  CollectLeaves(*this, leaves);
  return leaves;
}

Shapes Tree::LeafShapes() const {
  Shapes shapes;
  for (const Tree* leaf : Leaves()) shapes.push_back(leaf->shape);
  return shapes;
}

Values Tree::LeafValues() const {
  Values values;
  for (const Tree* leaf : Leaves()) values.push_back(leaf->value);
  return values;
}

std::vector<Dimensions> Tree::LeafLayouts() const {
  std::vector<Dimensions> layouts;
  bool all_row_major = true;
  for (const Tree* leaf : Leaves()) {
    layouts.push_back(leaf->layout);
    all_row_major &= leaf->layout == RowMajorLayout(leaf->shape.rank());
  }
  return all_row_major ? std::vector<Dimensions>() : layouts;
}

LeafPaths::LeafPaths(const Tree& root) {
  for (const Tree* leaf : root.Leaves()) positions_.emplace(leaf, positions_.size());
}

int64_t LeafPaths::Parse(Scanner& scanner, const Tree& from) const {
  const size_t start = scanner.Position();
  const Tree* node = &from;
  for (int64_t index : scanner.Integers()) {
    node = node != nullptr && index >= 0 && index < std::ssize(node->elements) ? &node->elements[index]
                                                                               : nullptr;
  }
  if (const auto found = positions_.find(node); found != positions_.end()) return found->second;
  scanner.FailAt(start, "this path does not lead to an array");
  return 0;
}

Dimensions RowMajorLayout(int64_t rank) {
  Dimensions layout = Sequence(rank);
  std::ranges::reverse(layout);
  return layout;
}

bool SeesShape(Scanner& scanner) { return scanner.Sees("(") || scanner.SeesNameThen('['); }

Tree ParseShape(Scanner& scanner) { return ParseNestedShape(scanner, 0); }

std::string ShapeListText(const Shapes& shapes, const std::vector<Dimensions>& layouts) {
  std::string text;
  for (size_t i = 0; i < shapes.size(); ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : "", shapes[i]);
    if (i < layouts.size() && !layouts[i].empty()) {
      absl::StrAppend(&text, "{", absl::StrJoin(layouts[i], ","), "}");
    }
  }
  return text;
}

std::string TupleText(const Shapes& shapes, const std::vector<Dimensions>& layouts) {
  const std::string list = ShapeListText(shapes, layouts);
  return shapes.size() == 1 ? list : absl::StrCat("(", list, ")");
}

}  // namespace kiln::text
