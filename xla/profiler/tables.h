// A profile's figures as cells of text, for the terminal and for the report alike.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "xla/profiler/profile.h"

namespace kiln::profiler {

std::string TimeText(double seconds);  // "1.23 ms"
std::string SizeText(double bytes);    // "4.50 MB"

struct Table {
  std::string title;
  size_t figure_columns;                       // These come first, and are aligned to the right.
  std::vector<std::vector<std::string>> rows;  // The first has the headings.
};

std::vector<std::string> Summary(const Profile& profile);  // A few sentences.
// The kernels, the lines and the buffers, each cut to `most_rows`.
std::vector<Table> TablesOf(const Profile& profile, size_t most_rows);

std::string ToText(const Profile& profile, size_t most_rows);

}  // namespace kiln::profiler
