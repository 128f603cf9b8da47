#include "xla/hlo/text.h"

#include <bit>
#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/file.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/equivalence.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/testing.h"

namespace kiln {
namespace {

using enum ElementType;
using testing::HasSubstr;

// Regions and values for the lines under test.
std::string Program(std::string_view lines) {
  return absl::StrCat(R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    less { a = f32[] parameter(0)  b = f32[] parameter(1)  c = compare(a, b), direction=LT }
    never { a = (f32[], s32[]) parameter(0)  c = pred[] constant(false) }
    same { a = (f32[], s32[]) parameter(0) }
    main {
      x = f32[4,4] parameter(0)  f = f32[] parameter(1)  i = s32[] parameter(2)  p = pred[] parameter(3)
      indices = s32[4,1] parameter(4)  image = f32[2,4,9,9] parameter(5)  kernel = f32[3,3,2,6] parameter(6)
      state = u64[2] parameter(7)  column = f32[4,1] parameter(8)  pair = tuple(f, i)
      )",
                      lines, "\n}");
}

// Each is written as the printer writes it, but for the names of its operands.
// NOLINTBEGIN(bugprone-suspicious-missing-comma): long entries span lines.
constexpr std::string_view kLines[] = {
    "s32[2,3] iota(), iota_dimension=1",
    "c64[2,1] constant({{(1, -0)}, {(inf, nan)}})",
    "f32[2,0] constant({{}, {}})",
    "pred[2] constant({true, false})",
    "s4[2] constant({-8, 7})",
    "u64[] constant(18446744073709551615)",
    "bf16[] convert(f)",
    "u8[4] bitcast-convert(f)",
    "f32[] reduce-precision(f), exponent_bits=5, mantissa_bits=10",
    "pred[] compare(f, f), direction=GE, type=TOTALORDER",
    "f32[] select(p, f, f)",
    "f32[4,2,4] broadcast(x), dimensions={2,0}",
    "f32[16] reshape(x)",
    "f32[1,4] transpose(column), dimensions={1,0}",
    "f32[4,4] reverse(x), dimensions={1}",
    "f32[2,2] slice(x), slice={[1:3], [0:4:3]}",
    "f32[4,5] concatenate(x, column), dimensions={1}",
    "f32[4,9] pad(x, f), padding=1_-1_0x0_2_1",
    "f32[2,3] dynamic-slice(x, i, i), dynamic_slice_sizes={2,3}",
    "f32[4,4] dynamic-update-slice(x, column, i, i)",
    "f32[4,2] gather(x, indices), offset_dims={1}, collapsed_slice_dims={}, start_index_map={1}, "
    "operand_batching_dims={0}, start_indices_batching_dims={0}, index_vector_dim=1, slice_sizes={1,2}, "
    "indices_are_sorted=true",
    "f32[4,4] scatter(x, indices, column), update_window_dims={1}, inserted_window_dims={}, "
    "scatter_dims_to_operand_dims={1}, input_batching_dims={0}, scatter_indices_batching_dims={0}, "
    "index_vector_dim=1, unique_indices=true, to_apply=sum",
    "f32[4] reduce(x, f), dimensions={0}, to_apply=sum",
    "f32[2,5] reduce-window(x, f), window={size=2x2 stride=2x1 pad=0_1x-1_2 lhs_dilate=1x2 rhs_dilate=1x3}, "
    "to_apply=sum",
    "f32[4,4] select-and-scatter(x, column, f), window={size=1x4}, select=less, scatter=sum",
    "f64[4] dot(x, x), lhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_batch_dims={1}, "
    "rhs_contracting_dims={0}, operand_precision={highest,highest}",
    "f32[6,7,4,2] convolution(image, kernel), window={size=3x3 stride=2x1 rhs_reversal=0x1}, "
    "dim_labels=bf01_01io->f10b, feature_group_count=2",
    "f32[4,4] scan(x, f), dimensions={1}, is_reverse=true, to_apply=sum",
    "f32[4,4] sort(x), dimensions={0}, is_stable=true, to_apply=less",
    "(f32[4,2], s32[4,2]) topk(x), k=2, largest=false",
    "c64[4,3] fft(x), fft_type=RFFT, fft_length={4,4}",
    "f32[4,4] cholesky(x), lower=true",
    "f32[4,1] triangular-solve(x, column), left_side=true, unit_diagonal=true, transpose_a=ADJOINT",
    "(u64[2], u32[5]) rng-bit-generator(state), algorithm=rng_philox",
    "f32[4,4] all-reduce(x), replica_groups={{0}}, to_apply=sum",
    "f32[4,4] reduce-scatter(x), replica_groups={{0}}, dimensions={1}, to_apply=sum",
    "(f32[4,4], f32[4,1]) all-gather(x, column), replica_groups={{0}}, dimensions={1}",
    "f32[4,4] all-to-all(x), replica_groups={{0}}, dimensions={0}",
    "f32[4,4] ragged-all-to-all(x, x, state, state, state, state), replica_groups={{0}}",
    "f32[4,4] collective-permute(x), source_target_pairs={{0,0}}",
    "f32[4,4] collective-broadcast(x), replica_groups={{0}}",
    "u32[] partition-id()",
    "f32[4,4] shard(x), kind=enter_manual, axes={[?][]}, manual={[][] devices={0}}, group=3",
    "f32[] dot(f, f), algorithm=dot_tf32_tf32_f32",
    "f32[] call(f, f), to_apply=sum",
    "(f32[], s32[]) while(pair), condition=never, body=same",
    "(f32[], s32[]) conditional(i, pair), branch_computations={same}",
    "(f32[], s32[]) opt-barrier(pair)",
    "token[] after-all()",
    R"(() custom-call(), custom_call_target="old", custom_call_has_side_effect=true, backend_config="\000\377\"")",
    R"((s32[], f32[4,4]{0,1}) custom-call(f, x), custom_call_target="new", )"
    R"(operand_layout_constraints={f32[], f32[4,4]{0,1}}, output_to_operand_aliasing={{1}: (1, {})}, )"
    R"(api_version=API_VERSION_TYPED_FFI, backend_config={a = 76 : ui8, b = {"c d" = "\22\0A", e = true}, )"
    R"(f = 0x7F800000 : f32, g = dense<[1.500000e+00, -2.000000e+00]> : tensor<2xf8E5M2>})",
    R"(f32[] negate(f), metadata={op_name="jit(f)/neg" source_file="a.py" source_line=3 source_column=4})",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

std::set<Opcode> OpcodesIn(const Module& module) {
  std::set<Opcode> opcodes;
  ForEachComputation(*module.entry, [&](const Computation& computation) {
    for (const auto& instruction : computation.instructions) opcodes.insert(instruction->opcode);
  });
  return opcodes;
}

void ExpectRoundTrip(const Module& module) {
  const std::string text = ToText(module);
  const Module again = ParseOrDie(text);
  EXPECT_TRUE(Equivalent(*module.entry, *again.entry)) << text;
  EXPECT_EQ(ToText(again), text);
}

TEST(TextTest, EveryOperationRoundTrips) {
  std::set<Opcode> covered;
  for (std::string_view line : kLines) {
    const Module module = ParseOrDie(Program(absl::StrCat("y = ", line)));
    ExpectRoundTrip(module);
    covered.merge(OpcodesIn(module));
    const size_t open =
        line.find('(', line.find(") ") == line.npos || !line.starts_with('(') ? 0 : line.find(") "));
    const bool is_constant = line.substr(0, open).ends_with("constant");
    EXPECT_THAT(ToText(module), HasSubstr(line.substr(0, open + 1)));
    EXPECT_THAT(ToText(module),
                HasSubstr(absl::StrCat(line.substr(is_constant ? open : line.find(')', open)), "\n")));
  }
  for (int i = 0; i < kOpcodeCount; ++i) {
    const auto opcode = static_cast<Opcode>(i);
    if (covered.contains(opcode)) continue;
    ASSERT_TRUE(IsElementwise(opcode)) << Name(opcode);
    const Signature& signature = SignatureOf(opcode);
    std::string operands = signature.Accepts(kF32) ? "f" : "i";
    for (int count = 1; count < signature.operand_count; ++count) {
      absl::StrAppend(&operands, ", ", operands.substr(0, 1));
    }
    const Module module = ParseOrDie(Program(absl::StrCat("y = ", opcode, "(", operands, ")")));
    EXPECT_EQ(module.entry->results[0]->opcode, opcode);
    ExpectRoundTrip(module);
  }
}

TEST(TextTest, EveryFloatKeepsItsBits) {
  for (int i = static_cast<int>(kF4E2M1FN); i <= static_cast<int>(kF64); ++i) {
    const auto type = static_cast<ElementType>(i);
    Literal literal(Shape{type, {4096}});
    // The top twelve bits take every value, and the others are scrambled.
    const int rest = std::max(BitWidth(type) - 12, 0);
    for (uint64_t top = 0; top < 4096; ++top) {
      const uint64_t low = top % 3 == 0 || rest == 0 ? 0 : top * 0x9E3779B97F4A7C15 >> (64 - rest);
      literal.SetBits(top, top << rest | low);
    }
    Module module{.entry = std::make_shared<Computation>()};
    module.entry->results = {Builder(module.entry.get()).Constant(literal)};
    EXPECT_TRUE(ParseOrDie(ToText(module)).entry->results[0]->get<Literal>() == literal) << Name(type);
  }
}

TEST(TextTest, PrintsTuplesWhereXlaNeedsThem) {
  EXPECT_EQ(Canonical(R"(
    HloModule loop, input_output_alias={ {1}: (0, {}, may-alias) }, buffer_donor={ (1, {}) },
      frontend_attributes={other="x", result_memory_kinds="device,pinned_host"}
    done { a = f32[] parameter(0)  b = pred[] parameter(1) }
    step { a = f32[] parameter(0)  b = pred[] parameter(1)  c = not(b)  d = tuple(a, c) }
    main { a = f32[] parameter(0)  b = pred[] parameter(1)  c = while(a, b), condition=done, body=step
           d = get-tuple-element(c), index=0  e = tuple(b, d) })"),
            R"(HloModule loop, input_output_alias={{1}: (0, {})}, buffer_donor={(1, {})}, )"
            R"(frontend_attributes={result_memory_kinds="device,pinned_host"}

done {
  parameter.0 = (f32[], pred[]) parameter(0)
  get-tuple-element.1 = f32[] get-tuple-element(parameter.0), index=0
  ROOT get-tuple-element.2 = pred[] get-tuple-element(parameter.0), index=1
}

step {
  parameter.0 = (f32[], pred[]) parameter(0)
  get-tuple-element.1 = f32[] get-tuple-element(parameter.0), index=0
  get-tuple-element.2 = pred[] get-tuple-element(parameter.0), index=1
  not.3 = pred[] not(get-tuple-element.2)
  ROOT tuple.4 = (f32[], pred[]) tuple(get-tuple-element.1, not.3)
}

ENTRY main {
  parameter.0 = f32[] parameter(0)
  parameter.1 = pred[] parameter(1)
  tuple.2 = (f32[], pred[]) tuple(parameter.0, parameter.1)
  while.3 = (f32[], pred[]) while(tuple.2), condition=done, body=step
  get-tuple-element.4 = f32[] get-tuple-element(while.3), index=0
  get-tuple-element.5 = pred[] get-tuple-element(while.3), index=1
  ROOT tuple.6 = (pred[], f32[]) tuple(parameter.1, get-tuple-element.4)
}
)");
}

void ExpectSame(std::string_view xla, std::string_view plain) {
  EXPECT_TRUE(Equivalent(*ParseOrDie(xla).entry, *ParseOrDie(plain).entry)) << Canonical(xla);
}

TEST(TextTest, ReadsAnOptimizedDump) {
  constexpr std::string_view kDump =
      "\xEF\xBB\xBF"
      R"(HloModule jit_f, is_scheduled=true, input_output_alias={ {1}: (1, {0}, may-alias) }, entry_computation_layout={(token[], (f32[3]{0}))->(token[], f32[3]{0})}

FileNames
1 "/a.py"

FunctionNames
1 "<module>"

FileLocations
1 {file_name_id=1 function_name_id=1 line=18 end_line=18 column=4 end_column=41}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%fused (p: f32[3]) -> f32[3] {
  %p = f32[3]{0} parameter(0)  // A comment.
  ROOT %n = f32[3]{0} negate(f32[3]{0} %p), metadata={op_name="jit(f)/neg" stack_frame_id=1}
}

ENTRY %main (t: token[], x: (f32[3])) -> (token[], f32[3]) {
  %x = (f32[3]{0:S(1)}) parameter(1), sharding={{devices=[1]<=[1]}}
  %t = token[] parameter(0)
  %e = f32[3]{0} get-tuple-element(%x), index=0
  %c = f32[3]{0} copy(%e), control-predecessors={%t}
  %f = f32[3]{0} fusion(%c), kind=kLoop, calls=%fused, backend_config={"a":["}"], "b":{}}
  ROOT %r = (token[], /*index=1*/f32[3]{0}) tuple(%t, /*index=1*/%f)
}
)";
  const std::string text = absl::StrReplaceAll(kDump, {{"\n", "\r\n"}});
  ExpectSame(text, R"(
    fused { p = f32[3] parameter(0)  n = negate(p) }
    main { t = token[] parameter(0)  x = f32[3] parameter(1)  f = call(x), to_apply=fused  r = tuple(t, f) })");
  const Module module = ParseOrDie(text);
  EXPECT_EQ(Describe(*module.entry->results[1]->regions[0]->results[0].instruction),
            "negate (jit(f)/neg) at /a.py:18");
  ASSERT_EQ(module.donations.size(), 1);
  EXPECT_EQ(module.donations[0].parameter, 1);
  EXPECT_EQ(module.donations[0].result, 1);
}

TEST(TextTest, BitcastFollowsLayouts) {
  ExpectSame("main { x = f32[2,3,4]{1,0,2} parameter(0)  y = s32[6,4]{0,1} bitcast(x) }", R"(
    main { x = f32[2,3,4] parameter(0)  a = transpose(x), dimensions={2,0,1}  b = s32[4,2,3] bitcast-convert(a)
           c = s32[4,6] reshape(b)  d = transpose(c), dimensions={1,0} })");
}

TEST(TextTest, ScalarOperandsAreBroadcast) {
  ExpectSame(Program("y = f32[4,4] clamp(f, x, x)  z = f32[4,4] select(p, x, y)"),
             Program(R"(low = f32[4,4] broadcast(f), dimensions={}  y = clamp(low, x, x)
                        all = pred[4,4] broadcast(p), dimensions={}  z = select(all, x, y))"));
}

TEST(TextTest, BranchesShareTheirOperands) {
  ExpectSame(R"(
    yes { a = f32[] parameter(0)  b = negate(a) }
    no { a = s32[] parameter(0)  b = f32[] convert(a) }
    main { p = pred[] parameter(0)  f = f32[] parameter(1)  i = s32[] parameter(2)
           y = f32[] conditional(p, f, i), true_computation=yes, false_computation=no })",
             R"(
    yes { a = f32[] parameter(0)  i = s32[] parameter(1)  b = negate(a) }
    no { f = f32[] parameter(0)  a = s32[] parameter(1)  b = f32[] convert(a) }
    main { p = pred[] parameter(0)  f = f32[] parameter(1)  i = s32[] parameter(2)
           q = not(p)  index = s32[] convert(q)  both = tuple(f, i)
           y = conditional(index, both, both), branch_computations={yes, no} })");
}

TEST(TextTest, ReadsMlirArrays) {
  const auto call = [](std::string_view value) {
    return Program(
        absl::StrCat(R"(y = () custom-call(), custom_call_target="t", api_version=API_VERSION_TYPED_FFI, )",
                     "backend_config={a = ", value, "}"));
  };
  for (std::string_view value :
       {"array<i16: 7, 7>", "dense<7> : tensor<2xsi16>", R"(dense<"0x07000700"> : tensor<2xi16>)"}) {
    ExpectSame(call(value), call("dense<[7, 7]> : tensor<2xi16>"));
  }
}

std::string ErrorOf(std::string_view text) {
  return std::string(ParseModule(text, "a.hlo").status().message());
}

TEST(TextTest, ErrorsNameTheirPlace) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"y = f32[2] ad(x, x)", "3:12: ad: this operation is not supported; did you mean 'add'?"},
      {"y = f32[2] add(x, z)", "3:19: 'z' is not defined before this line"},
      {"y = f32[3] add(x, x)", "3:12: add: the result must be (f32[2]), not (f32[3])"},
      {"y = f33[2] add(x, x)", "3:5: unknown element type 'f33'"},
      {"y = f32[<=2] negate(x)", "3:9: dynamic sizes are not supported"},
      {"y = f32[2]{1} negate(x)", "3:11: this layout does not list each dimension of f32[2] once"},
      {"x = f32[2] negate(x)", "3:1: 'x' is defined twice"},
      {"y = reverse(x), dimension={0}", "3:17: unexpected attribute 'dimension'; did you mean 'dimensions'?"},
      {"y = reverse(x)", "3:15: attribute 'dimensions' is missing"},
      {"y = compare(x, x), direction=LESS", "3:30: expected one of EQ, NE, LT, LE, GT, GE, found 'LESS'"},
      {"y = call(x), to_apply=main", "3:23: no computation 'main' is defined above"},
      {"y = s8[2] constant({1, 128})", "3:24: expected a value of type s8, found '128'"},
      {"y = s8[2] constant({1})", "3:20: expected 2 elements, found 1"},
      {"y = s8[99999999999] constant({1})",
       "3:30: the text is too short to hold the values of s8[99999999999]"},
      {"y = f32[] parameter(2)", "1:6: this computation has no parameter 1"},
      {"y = get-tuple-element(x), index=0", "3:5: get-tuple-element: its operand is not a tuple"},
      {"/* y", "3:1: this comment does not end"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_EQ(ErrorOf(absl::StrCat("main {\nx = f32[2] parameter(0)\n", line, "\n}")),
              absl::StrCat("a.hlo:", message));
  }
  EXPECT_EQ(ErrorOf(""), "a.hlo:1:1: expected a name, found the end");
  EXPECT_THAT(ErrorOf("main { x = f32[20] constant({...}) }"), HasSubstr("--xla_dump_large_constants"));
  EXPECT_THAT(ErrorOf("main { x = " + std::string(100000, '(')), HasSubstr("tuples nest more than"));
}

TEST(TextTest, ReadsFilesAsEditorsSaveThem) {
  const std::string clean =
      "HloModule m\nmain {\n  x = f32[2] parameter(0)\n  ROOT y = f32[2] negate(x)\n}\n";
  using Changes = std::vector<std::pair<std::string_view, std::string_view>>;
  for (const Changes& changes : std::vector<Changes>{
           {{"\n", "\r\n"}},
           {{"\n", " // It's \"so /*\r"}},
           {{"HloModule", "\xEF\xBB\xBFHloModule"}},
           {{" ", "\t"}},
           {{" ", " /* größe // */ "}, {"}\n", "} // The end."}},
           {{"x", "größe.1"}, {"y", "%結果"}},
           {{"}\n", "}"}},
       }) {
    EXPECT_EQ(Canonical(absl::StrReplaceAll(clean, changes)), Canonical(clean));
  }
  EXPECT_EQ(ParseOrDie("HloModule größe  é { x = f32[] parameter(0) }").name, "größe");
  EXPECT_EQ(ErrorOf("\xEF\xBB\xBFmain {\r\n\r\t結果 = negate(é) }"),
            "a.hlo:3:14: 'é' is not defined before this line");
  EXPECT_EQ(ErrorOf({"\xFF\xFEm\0a\0", 6}), "a.hlo:1:4: found a zero byte; the file must be UTF-8");
}

TEST(TextTest, TheVerifiersErrorsNameTheirPlaceToo) {
  EXPECT_EQ(ErrorOf("\nHloModule m, num_partitions=0"), "a.hlo:2:1: a program has from 1 to 1048576 devices");
  EXPECT_EQ(ErrorOf("main { x = f32[] parameter(0)\ny = collective-broadcast(x), replica_groups={{3}} }"),
            "a.hlo:2:5: collective-broadcast: there is no device 3 among 1");
}

TEST(TextTest, RefusesAttributesThatItWouldMisread) {
  const auto error = [](std::string_view value) {
    return ErrorOf(Program(absl::StrCat(
        R"(y = () custom-call(), custom_call_target="t", api_version=API_VERSION_TYPED_FFI, backend_config=)",
        value)));
  };
  EXPECT_THAT(error("{a = 1, a = 2}"), HasSubstr(R"("a" is given twice)"));
  EXPECT_THAT(error("{a = 0x3F8000000 : f32}"), HasSubstr("expected a value of type f32"));
  EXPECT_THAT(error(R"({a = dense<"0x02"> : tensor<1xi1>})"), HasSubstr("expected the values of pred[1]"));
}

TEST(TextTest, PrintsNoMoreThanItWasGiven) {
  EXPECT_THAT(Canonical("main { x = f32[1000000000000,0] constant({}) }"), HasSubstr("constant({})"));
  EXPECT_THAT(
      Canonical(R"(main { y = () custom-call(), custom_call_target="t", api_version=API_VERSION_TYPED_FFI,
                                      backend_config={a = dense<7> : tensor<1000003xi16>} })"),
      HasSubstr("dense<7> : tensor<1000003xi16>"));
}

TEST(TextTest, NamesThatLookLikeKeywordsReadBack) {
  ExpectRoundTrip(
      ParseOrDie("%FileNames { a = f32[] constant(1) }  main { y = call(), to_apply=FileNames }"));
}

TEST(TextTest, OnlyCallsShareAComputationThatIsNamedTwice) {
  const Module module = ParseOrDie(R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    main { x = f32[] parameter(0)  a = call(x, x), to_apply=sum  b = reduce(a, x), dimensions={}, to_apply=sum
           c = call(b, x), to_apply=sum  d = reduce(c, x), dimensions={}, to_apply=sum })");
  const auto region = [&](int i) { return module.entry->instructions[i]->regions[0].get(); };
  EXPECT_EQ(region(1), region(3));
  EXPECT_EQ((std::set{region(1), region(2), region(4)}).size(), 3);
}

TEST(TextTest, TheFuzzersSeedsHoldEveryOperation) {
  std::set<Opcode> covered;
  for (const auto& seed : std::filesystem::directory_iterator("xla/hlo/text/corpus")) {
    if (const auto module = ParseModule(ReadFile(seed.path()).value()); module.ok())
      covered.merge(OpcodesIn(*module));
  }
  for (int i = 0; i < kOpcodeCount; ++i) EXPECT_THAT(covered, testing::Contains(static_cast<Opcode>(i)));
}

// Whatever is accepted must be sound, and nothing may crash.
TEST(TextTest, SurvivesDamagedText) {
  int accepted = 0;
  for (std::string_view line : kLines) {
    for (size_t i = 0; i < line.size(); ++i) {
      for (std::string_view damage : {"", "0", "9", "-1", "}", "4611686018427387904"}) {
        const auto module =
            ParseModule(Program(absl::StrCat("y = ", line.substr(0, i), damage, line.substr(i + 1))));
        if (!module.ok()) continue;
        ++accepted;
        ExpectRoundTrip(*module);
      }
    }
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace kiln
