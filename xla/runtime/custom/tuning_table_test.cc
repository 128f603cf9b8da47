#include "xla/runtime/custom/tuning_table.h"

#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "xla/base/file.h"

namespace kiln {
namespace {

// As the first release of the format wrote it. Never change the file.
std::string Sample() { return *ReadFile("xla/runtime/custom/testdata/table_v1.txt"); }

TEST(TuningTableTest, ReadsVersion1) {
  const TuningTable table = *TuningTable::Parse(Sample(), "t");
  const TuningKey key{"sm_90a", "mine|#", "f32[8] -> f32[8]"};
  EXPECT_EQ(table.Best(key)->choice, (TuningChoice{{"block size", -2}}));
  EXPECT_DOUBLE_EQ(table.Best(key)->seconds, 3.5e-6);
  EXPECT_EQ(table.Find(key, {{"block size", 4}})->seconds, INFINITY);
  EXPECT_EQ(table.Best({"sm_80", key.kernel, key.problem}), nullptr);
  EXPECT_EQ(table.ToText(), Sample());
}

TEST(TuningTableTest, ReadsWhatEditorsSave) {
  for (const std::string& text : {"\xEF\xBB\xBF" + Sample(), absl::StrReplaceAll(Sample(), {{"\n", "\r\n"}}),
                                  absl::StrReplaceAll(Sample(), {{"  ", "\t"}, {"\n", " \n\n"}}),
                                  "# Mine.\n" + Sample(), Sample().substr(0, Sample().size() - 1)}) {
    EXPECT_EQ(TuningTable::Parse(text, "t")->ToText(), Sample());
  }
}

TEST(TuningTableTest, KeepsAnyName) {
  const TuningKey key{" a\n", "b | c", ""};
  const TuningChoice choice{{"x=1 #\r", 7}};
  TuningTable table;
  table.Record(key, {choice, INFINITY});
  EXPECT_EQ(table.Best(key), nullptr);
  table.Record(key, {choice, 2});
  EXPECT_EQ(TuningTable::Parse(table.ToText(), "t")->Best(key)->choice, choice);
}

TEST(TuningTableTest, ALaterLineReplacesAnEarlierOneInARowOfAnyLength) {
  std::string text = "kiln tuning table 1\nunused | b | c\na | b | c\n";
  for (int i = 0; i < 50000; ++i) absl::StrAppend(&text, i + 1, "us size=", i, "\n");
  const TuningTable table = *TuningTable::Parse(text + "failed size=0", "t");
  EXPECT_EQ(table.Best({"a", "b", "c"})->choice, (TuningChoice{{"size", 1}}));
  EXPECT_EQ(table.Best({"unused", "b", "c"}), nullptr);
}

TEST(TuningTableTest, NamesTheBadLine) {
  const auto error = [](std::string_view from, std::string_view to) {
    return std::string(
        TuningTable::Parse(absl::StrReplaceAll(Sample(), {{from, to}}), "t.txt").status().message());
  };
  EXPECT_EQ(error("table 1", "table 2"),
            "t.txt:1: this is version 2 of the format, and this Kiln reads version 1");
  EXPECT_EQ(error("kiln tuning", "my"),
            "t.txt:1: a tuning table is UTF-8 text that starts with 'kiln tuning table 1'");
  EXPECT_EQ(error("sm_90a | ", ""), "t.txt:8: expected 'device | kernel | problem'");
  EXPECT_EQ(error("3.50us", "3,50us"),
            "t.txt:9: expected a time such as '12.5us', or 'failed', not '3,50us'");
  EXPECT_EQ(error("3.50us", "nanus"), "t.txt:9: expected a time such as '12.5us', or 'failed', not 'nanus'");
  EXPECT_EQ(error("=256", "=2.5"), "t.txt:5: expected NAME=INTEGER, not 'num_queries_per_block=2.5'");
}

}  // namespace
}  // namespace kiln
