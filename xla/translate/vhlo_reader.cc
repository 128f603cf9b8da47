// The encodings are those of VhloBytecode.cpp in StableHLO and of bytecode.td in Shardy.
#include "xla/translate/vhlo_reader.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_split.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Dialect.h"
#include "xla/base/status.h"

namespace kiln {

struct TensorAttrStorage : mlir::AttributeStorage {
  using KeyTy = std::tuple<mlir::Type, const char*, size_t>;

  explicit TensorAttrStorage(KeyTy key) : key(std::move(key)) {}
  bool operator==(const KeyTy& other) const { return key == other; }
  static TensorAttrStorage* construct(mlir::AttributeStorageAllocator& allocator, const KeyTy& key) {
    return new (allocator.allocate<TensorAttrStorage>()) TensorAttrStorage(key);
  }

  KeyTy key;
};

mlir::Type TensorAttr::type() const { return std::get<0>(getImpl()->key); }
llvm::ArrayRef<char> TensorAttr::bytes() const {
  return {std::get<1>(getImpl()->key), std::get<2>(getImpl()->key)};
}

namespace {

using Reader = mlir::DialectBytecodeReader;

// Bytecode stores an operation's properties without their names, in alphabetical order. Each list stops after
// the last property that Kiln reads, and an operation of which it reads none needs no entry.
// clang-format off
constexpr std::pair<std::string_view, std::string_view> kProperties[] = {
    {"sdy.manual_computation", "in_shardings manual_axes out_shardings"},
    {"sdy.mesh", "mesh sym_name"},
    {"sdy.named_computation", ""},
    {"sdy.reshard", "sharding"},
    {"sdy.sharding_constraint", "sharding"},
    {"sdy.sharding_group", "group_id"},
    {"vhlo.all_gather_v1", "all_gather_dim channel_id replica_groups use_global_device_ids"},
    {"vhlo.all_gather_v2", "all_gather_dim channel_id replica_groups use_global_device_ids"},
    {"vhlo.all_reduce_v1", "channel_id replica_groups use_global_device_ids"},
    {"vhlo.all_reduce_v2", "channel_id replica_groups use_global_device_ids"},
    {"vhlo.all_to_all_v1", "channel_id concat_dimension replica_groups split_count split_dimension"},
    {"vhlo.all_to_all_v2", "channel_id concat_dimension replica_groups split_count split_dimension"},
    {"vhlo.broadcast_in_dim_v1", "broadcast_dimensions"},
    {"vhlo.call_v1", "callee"},
    {"vhlo.cholesky_v1", "lower"},
    {"vhlo.collective_broadcast_v1", "channel_id replica_groups"},
    {"vhlo.collective_permute_v1", "channel_id source_target_pairs"},
    {"vhlo.compare_v1", "compare_type comparison_direction"},
    {"vhlo.composite_v1", "composite_attributes decomposition name"},
    {"vhlo.composite_v2", "composite_attributes decomposition name"},
    {"vhlo.concatenate_v1", "dimension"},
    {"vhlo.constant_v1", "value"},
    {"vhlo.convolution_v1",
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions padding precision_config rhs_dilation window_reversal window_strides"},
    {"vhlo.cross-replica-sum_v1", "replica_groups"},
    {"vhlo.custom_call_v1",
     "api_version backend_config call_target_name called_computations has_side_effect operand_layouts "
     "output_operand_aliases result_layouts"},
    {"vhlo.custom_call_v2",
     "api_version backend_config call_target_name called_computations has_side_effect operand_layouts "
     "output_operand_aliases result_layouts"},
    {"vhlo.dot_general_v1",
     "lhs_batching_dimensions lhs_contracting_dimensions precision_config rhs_batching_dimensions "
     "rhs_contracting_dimensions"},
    {"vhlo.dot_general_v2",
     "accumulation_type allow_imprecise_accumulation lhs_batching_dimensions lhs_component_count "
     "lhs_contracting_dimensions lhs_precision_type num_primitive_operations precision_config "
     "rhs_batching_dimensions rhs_component_count rhs_contracting_dimensions rhs_precision_type"},
    {"vhlo.dot_v1", "precision_config"},
    {"vhlo.dynamic_broadcast_in_dim_v1", "broadcast_dimensions"},
    {"vhlo.dynamic_conv_v2",
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions precision_config rhs_dilation window_reversal window_strides"},
    {"vhlo.dynamic_gather_v2",
     "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims operand_batching_dims "
     "start_index_map start_indices_batching_dims"},
    {"vhlo.dynamic_iota_v1", "iota_dimension"},
    {"vhlo.fft_v1", "fft_length fft_type"},
    {"vhlo.func_v1", "arg_attrs function_type res_attrs sym_name"},
    {"vhlo.gather_v1",
     "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims slice_sizes start_index_map"},
    {"vhlo.gather_v2",
     "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims operand_batching_dims slice_sizes "
     "start_index_map start_indices_batching_dims"},
    {"vhlo.get_dimension_size_v1", "dimension"},
    {"vhlo.get_tuple_element_v1", "index"},
    {"vhlo.iota_v1", "iota_dimension"},
    {"vhlo.pad_v1", "edge_padding_high edge_padding_low interior_padding"},
    {"vhlo.reduce_precision_v1", "exponent_bits mantissa_bits"},
    {"vhlo.reduce_scatter_v1", "channel_id replica_groups scatter_dimension use_global_device_ids"},
    {"vhlo.reduce_v1", "dimensions"},
    {"vhlo.reduce_window_v1", "base_dilations padding window_dilations window_dimensions window_strides"},
    {"vhlo.reverse_v1", "dimensions"},
    {"vhlo.rng_bit_generator_v1", "rng_algorithm"},
    {"vhlo.rng_v1", "rng_distribution"},
    {"vhlo.scatter_v1",
     "index_vector_dim indices_are_sorted inserted_window_dims scatter_dims_to_operand_dims unique_indices "
     "update_window_dims"},
    {"vhlo.scatter_v2",
     "index_vector_dim indices_are_sorted input_batching_dims inserted_window_dims "
     "scatter_dims_to_operand_dims scatter_indices_batching_dims unique_indices update_window_dims"},
    {"vhlo.select_and_scatter_v1", "padding window_dimensions window_strides"},
    {"vhlo.slice_v1", "limit_indices start_indices strides"},
    {"vhlo.sort_v1", "dimension is_stable"},
    {"vhlo.transpose_v1", "permutation"},
    {"vhlo.triangular_solve_v1", "left_side lower transpose_a unit_diagonal"},
};
// clang-format on

static_assert(std::ranges::is_sorted(kProperties));

// Turns the properties of an operation in kProperties into named attributes.
struct PropertyReader : mlir::BytecodeOpInterface::Concept {
  using Interface = mlir::BytecodeOpInterface;
  PropertyReader() : Concept{.readProperties = Read} {}

  static llvm::LogicalResult Read(Reader& reader, mlir::OperationState& state) {
    const auto* entry = std::ranges::lower_bound(kProperties, std::string_view(state.name.getStringRef()), {},
                                                 [](const auto& row) { return row.first; });
    for (const std::string_view name : absl::StrSplit(entry->second, ' ', absl::SkipEmpty())) {
      mlir::Attribute value;
      if (failed(reader.readAttribute(value))) return llvm::failure();
      state.addAttribute(name, value);
    }
    return llvm::success();
  }
};

// Reads past an attribute that Kiln ignores. Each letter of `fields` is a (n)umber or a (l)ist;
// strings and nested attributes are stored as numbers.
mlir::Attribute Skip(Reader& reader, std::string_view fields) {
  for (const char field : fields) {
    uint64_t count = field == 'n' ? 1 : 0;
    if (field == 'l' && failed(reader.readVarInt(count))) return {};
    for (uint64_t number = 0; count > 0; --count) {
      if (failed(reader.readVarInt(number))) return {};
    }
  }
  return mlir::UnitAttr::get(reader.getContext());
}

// Unlike MLIR's own readList, does not trust the length enough to reserve memory for it.
template <typename Element>
bool ReadList(Reader& reader, llvm::LogicalResult (Reader::*read)(Element&), llvm::SmallVector<Element>& list,
              uint64_t per_entry = 1) {
  uint64_t count = 0;
  if (failed(reader.readVarInt(count))) return false;
  for (count *= per_entry; count > 0; --count) {
    if (failed((reader.*read)(list.emplace_back()))) return false;
  }
  return true;
}

mlir::Attribute ReadDictionary(Reader& reader) {
  llvm::SmallVector<mlir::Attribute> flat;
  if (!ReadList(reader, &Reader::readAttribute, flat, 2)) return {};
  mlir::NamedAttrList entries;
  for (size_t i = 0; i < flat.size(); i += 2) {
    const auto name = llvm::dyn_cast<mlir::StringAttr>(flat[i]);
    if (!name || name.empty()) return {};
    entries.set(name, flat[i + 1]);
  }
  return entries.getDictionary(reader.getContext());
}

mlir::Attribute ReadNumber(Reader& reader) {
  mlir::Type type;
  if (failed(reader.readType(type))) return {};
  if (auto real = llvm::dyn_cast<mlir::FloatType>(type)) {
    const auto value = reader.readAPFloatWithKnownSemantics(real.getFloatSemantics());
    return succeeded(value) ? mlir::FloatAttr::get(type, *value) : nullptr;
  }
  if (!type.isIntOrIndex()) return {};
  const auto value = reader.readAPIntWithKnownWidth(type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
  return succeeded(value) ? mlir::IntegerAttr::get(type, *value) : nullptr;
}

// Becomes the array [result's position in its tuple, operand].
mlir::Attribute ReadAlias(Reader& reader) {
  llvm::SmallVector<int64_t> result_path, operand_path;
  int64_t operand = 0;
  if (!ReadList(reader, &Reader::readSignedVarInt, result_path) || failed(reader.readSignedVarInt(operand)) ||
      !ReadList(reader, &Reader::readSignedVarInt, operand_path)) {
    return {};
  }
  if (result_path.size() > 1 || !operand_path.empty()) {
    reader.emitError("an alias within nested tuples is not supported");
    return {};
  }
  return mlir::Builder(reader.getContext())
      .getI64ArrayAttr({result_path.empty() ? 0 : result_path[0], operand});
}

// Each letter of `fields` is an (a)ttribute, an (o)ptional one, a (b)oolean, an (i)nteger or a (s)tring. A
// capital is a list of them.
mlir::Attribute ReadFields(Reader& reader, std::string_view fields) {
  mlir::Builder make(reader.getContext());
  llvm::SmallVector<mlir::Attribute> values;
  for (const char field : fields) {
    mlir::Attribute value;
    llvm::SmallVector<mlir::Attribute> attributes;
    llvm::SmallVector<int64_t> integers;
    llvm::StringRef text;
    int64_t integer = 0;
    bool flag = false;
    if (field == 'a' && failed(reader.readAttribute(value))) return {};
    if (field == 'o' && succeeded(reader.readOptionalAttribute(value)) && !value) value = make.getUnitAttr();
    if (field == 'b' && succeeded(reader.readBool(flag))) value = make.getBoolAttr(flag);
    if (field == 'i' && succeeded(reader.readSignedVarInt(integer))) value = make.getI64IntegerAttr(integer);
    if (field == 's' && succeeded(reader.readString(text))) value = make.getStringAttr(text);
    if (field == 'A' && ReadList(reader, &Reader::readAttribute, attributes)) {
      value = make.getArrayAttr(attributes);
    }
    if (field == 'I' && ReadList(reader, &Reader::readSignedVarInt, integers)) {
      value = make.getI64ArrayAttr(integers);
    }
    if (!value) return {};
    values.push_back(value);
  }
  return make.getArrayAttr(values);
}

// The types that have no fields.
mlir::Type SimpleType(uint64_t code, mlir::MLIRContext* context) {
  mlir::Builder make(context);
  // clang-format off
  switch (code) {
    case 0: return make.getI1Type();
    case 2: return make.getBF16Type();
    case 3: return make.getF16Type();
    case 4: return make.getF32Type();
    case 5: return make.getF64Type();
    case 6: return mlir::Float8E4M3FNType::get(context);
    case 7: return mlir::Float8E5M2Type::get(context);
    case 9: return make.getIndexType();
    case 10: case 11: case 12: case 13: case 14: return make.getIntegerType(4 << (code - 10));
    case 15: case 16: case 17: case 18: case 19: return make.getIntegerType(4 << (code - 15), false);
    case 22: return mlir::OpaqueType::get(make.getStringAttr("vhlo"), "token");
    case 27: return mlir::Float8E4M3FNUZType::get(context);
    case 28: return mlir::Float8E5M2FNUZType::get(context);
    case 29: return mlir::Float8E4M3B11FNUZType::get(context);
    case 31: return make.getIntegerType(2);
    case 32: return make.getIntegerType(2, false);
    case 33: return make.getNoneType();
    case 34: return make.getTF32Type();
    case 35: return mlir::Float8E4M3Type::get(context);
    case 36: return mlir::Float8E3M4Type::get(context);
    case 37: return mlir::Float4E2M1FNType::get(context);
    case 38: return mlir::Float6E2M3FNType::get(context);
    case 39: return mlir::Float6E3M2FNType::get(context);
    case 40: return mlir::Float8E8M0FNUType::get(context);
    default: return {};
  }
  // clang-format on
}

// Shardy's operations have their types in other encodings than VHLO's. This reads those that MLIR does not
// know: StableHLO's token, and the narrow floats, whose builtin codes are newer than Kiln's MLIR.
llvm::LogicalResult ReadForeignType(Reader& reader, llvm::StringRef dialect, mlir::Type& type) {
  constexpr uint64_t kToken = 22, kFirstNarrowFloat = 21;
  constexpr uint64_t kNarrowFloats[] = {34, 7, 35, 6, 28, 27, 29, 36, 37, 38, 39, 40};  // VHLO's codes.
  uint64_t code = 0;
  if (failed(reader.readVarInt(code))) return llvm::failure();
  if (dialect == "stablehlo" && code == 0) type = SimpleType(kToken, reader.getContext());
  if (dialect == "builtin" && code - kFirstNarrowFloat < std::size(kNarrowFloats)) {
    type = SimpleType(kNarrowFloats[code - kFirstNarrowFloat], reader.getContext());
  }
  return llvm::success();
}

class VhloEncoding : public mlir::BytecodeDialectInterface {
 public:
  explicit VhloEncoding(mlir::Dialect* dialect) : BytecodeDialectInterface(dialect) {}

  mlir::Attribute readAttribute(Reader& reader) const override {
    // clang-format off
    enum Code : uint64_t {
      kArray = 1, kBoolean, kComparisonDirection, kComparisonType, kApiVersion, kDictionary, kFftType, kFloat,
      kInteger, kAlias, kPrecision, kRngAlgorithm, kRngDistribution, kString, kTensor, kTranspose, kType,
      kBounds, kAccuracyMode, kAccuracy, kSubAxis, kAxis, kMeshGroups, kMeshAxis, kMesh,
    };
    // clang-format on
    mlir::Builder make(getContext());
    uint64_t code = 0, number = 0;
    mlir::Type type;
    if (failed(reader.readVarInt(code))) return {};
    switch (code) {
      case kArray: {
        llvm::SmallVector<mlir::Attribute> elements;
        return ReadList(reader, &Reader::readAttribute, elements) ? make.getArrayAttr(elements) : nullptr;
      }
      case kBoolean: return succeeded(reader.readVarInt(number)) ? make.getBoolAttr(number != 0) : nullptr;
      case kComparisonDirection:
      case kComparisonType:
      case kApiVersion:
      case kFftType:
      case kPrecision:
      case kRngAlgorithm:
      case kRngDistribution:
      case kTranspose:
      case kAccuracyMode:
        return succeeded(reader.readVarInt(number)) ? make.getI64IntegerAttr(number) : nullptr;
      case kDictionary: return ReadDictionary(reader);
      case kFloat:
      case kInteger: return ReadNumber(reader);
      case kAlias: return ReadAlias(reader);
      case kString: {
        llvm::StringRef text;
        return succeeded(reader.readString(text)) ? make.getStringAttr(text) : nullptr;
      }
      case kTensor: {
        llvm::ArrayRef<char> bytes;
        if (failed(reader.readType(type)) || failed(reader.readBlob(bytes))) return {};
        return TensorAttr::get(getContext(), type, bytes.data(), bytes.size());
      }
      case kType: return succeeded(reader.readType(type)) ? mlir::TypeAttr::get(type) : nullptr;
      case kBounds: return Skip(reader, "l");
      case kAccuracy: return Skip(reader, "nnnn");
      case kAxis: return Skip(reader, "nl");
      case kSubAxis:
      case kMeshGroups:
      case kMeshAxis:
      case kMesh: return Skip(reader, "nn");
      default: reader.emitError() << "unknown VHLO attribute " << code; return {};
    }
  }

  mlir::Type readType(Reader& reader) const override {
    enum Code : uint64_t { kComplex = 1, kFunction = 8, kTensor = 20, kBounded, kTuple = 23, kFuture = 42 };
    uint64_t code = 0;
    mlir::Type element;
    mlir::Attribute bounds;
    llvm::SmallVector<mlir::Type> types, results;
    llvm::SmallVector<int64_t> sizes;
    if (failed(reader.readVarInt(code))) return {};
    switch (code) {
      case kComplex:
        if (failed(reader.readType(element)) || !element.isIntOrFloat()) return {};
        return mlir::ComplexType::get(element);
      case kFunction:
        if (!ReadList(reader, &Reader::readType, types) || !ReadList(reader, &Reader::readType, results)) {
          return {};
        }
        return mlir::FunctionType::get(getContext(), types, results);
      case kBounded:
        if (failed(reader.readAttribute(bounds))) return {};
        [[fallthrough]];
      case kTensor:
        if (!ReadList(reader, &Reader::readSignedVarInt, sizes) || failed(reader.readType(element))) {
          return {};
        }
        return mlir::RankedTensorType::getChecked([&] { return reader.emitError(); }, sizes, element,
                                                  nullptr);
      case kTuple:
      case kFuture:  // What it waits for is computed where it starts.
        return ReadList(reader, &Reader::readType, types) ? mlir::TupleType::get(getContext(), types)
                                                          : nullptr;
      default:
        element = SimpleType(code, getContext());
        if (!element) {
          reader.emitError() << "VHLO type " << code << " (quantized, unranked or newer) is not supported";
        }
        return element;
    }
  }
};

class ShardyEncoding : public mlir::BytecodeDialectInterface {
 public:
  explicit ShardyEncoding(mlir::Dialect* dialect) : BytecodeDialectInterface(dialect) {}

  // Each attribute becomes an array of its fields.
  mlir::Attribute readAttribute(Reader& reader) const override {
    static constexpr std::string_view kFields[] = {"A",   "si",  "AI", "ii",   "so",       "Abi",
                                                   "aAA", "A",   "I",  "A",    "IAAIIIIb", "A",
                                                   "A",   "Aii", "A",  "aAAA", "A",        "aAAAi"};
    uint64_t code = 0;
    if (failed(reader.readVarInt(code))) return {};
    if (code < std::size(kFields)) return ReadFields(reader, kFields[code]);
    reader.emitError() << "unknown Shardy attribute " << code;
    return {};
  }

  std::unique_ptr<mlir::DialectVersion> readVersion(Reader&) const override {
    return std::make_unique<mlir::DialectVersion>();
  }
};

class VhloDialect : public mlir::Dialect {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VhloDialect)
  static constexpr llvm::StringLiteral getDialectNamespace() { return "vhlo"; }

  explicit VhloDialect(mlir::MLIRContext* context)
      : Dialect(getDialectNamespace(), context, resolveTypeID()) {
    allowUnknownOperations();
    allowUnknownTypes();
    addAttributes<TensorAttr>();
    addInterfaces<VhloEncoding>();
  }
};

class ShardyDialect : public mlir::Dialect {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ShardyDialect)
  static constexpr llvm::StringLiteral getDialectNamespace() { return "sdy"; }

  explicit ShardyDialect(mlir::MLIRContext* context)
      : Dialect(getDialectNamespace(), context, resolveTypeID()) {
    allowUnknownOperations();
    addInterfaces<ShardyEncoding>();
  }
};

}  // namespace

absl::Status ReadVhlo(std::string_view bytecode, mlir::MLIRContext& context, mlir::Block& block) {
  const llvm::MemoryBufferRef buffer(bytecode, "bytecode");
  if (!mlir::isBytecode(buffer)) return InvalidArgument("The program is not MLIR bytecode");

  context.allowUnregisteredDialects();
  context.loadDialect<VhloDialect, ShardyDialect>();
  for (const auto& [operation, names] : kProperties) {
    mlir::OperationName(operation, &context).attachInterface<PropertyReader>();
  }

  std::string error;
  const mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic& diagnostic) {
    if (error.empty()) error = diagnostic.str();
  });
  const mlir::ParserConfig config(&context, /*verifyAfterParse=*/false);
  config.getBytecodeReaderConfig().attachTypeCallback(&ReadForeignType);
  if (succeeded(mlir::readBytecodeFile(buffer, &block, config))) return absl::OkStatus();
  return InvalidArgument("Cannot read the StableHLO bytecode: ", error.empty() ? "it is malformed" : error);
}

}  // namespace kiln
