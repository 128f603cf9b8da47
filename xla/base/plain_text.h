// What every reader of users' text has in common. Text is UTF-8, and a line ends with LF, CRLF or CR.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace kiln {

std::string_view WithoutByteOrderMark(std::string_view text);

// "file:line:column" of the byte at `offset`. Both count from 1, and a column counts characters.
std::string PlaceIn(std::string_view file_name, std::string_view text, size_t offset);

// With a question mark for each control character but those in `kept`, so that it cannot steer a terminal.
std::string Printable(std::string text, std::string_view kept = "");

}  // namespace kiln
