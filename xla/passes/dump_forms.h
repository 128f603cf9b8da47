// Other ways to look at what ToText prints. Whatever names a program holds are shown as plain text.
#pragma once

#include <string>
#include <string_view>

namespace kiln {

// A graph for Graphviz, with a cluster for each computation.
std::string HloToDot(std::string_view hlo);
// A page with no script, in which each use of a name links to its definition.
std::string HloToHtml(std::string_view hlo);

}  // namespace kiln
