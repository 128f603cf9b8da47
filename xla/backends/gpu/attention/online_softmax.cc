#include "xla/backends/gpu/attention/online_softmax.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "xla/backends/gpu/warp_code.h"
#include "xla/base/arithmetic.h"
#include "xla/codegen/math/functions.h"

namespace kiln::gpu {
namespace {

constexpr float kNoLogit = -std::numeric_limits<float>::infinity();
constexpr int64_t kMaxUnrolledCopies = 16;

int64_t Padded(int64_t size) { return RoundUp(size, 2 * kTileSide); }

// A slot of shared memory holds rows of K, then rows of V. Their padding keeps a warp's loads in different
// banks.
struct SlotLayout {
  explicit SlotLayout(const AttentionTiles& tiles)
      : key_stride(Padded(tiles.key_size) * ByteWidth(tiles.key_type) + (tiles.pads_rows ? 64 : 0)),
        value_stride(Padded(tiles.value_size) * ByteWidth(tiles.key_type) + (tiles.pads_rows ? 16 : 0)),
        values_offset(tiles.keys * key_stride),
        bytes(tiles.keys * (key_stride + value_stride)) {}

  int64_t key_stride, value_stride, values_offset, bytes;
};

// A product may sum in any order, and its columns may stand for anything. So a lane takes whichever elements
// of Q, K and V are next to each other in memory, and no tile is ever transposed.
class Attention {
 public:
  Attention(WarpCode& code, const AttentionTiles& tiles, AttentionSource& source, Expr row_count,
            Expr end_key)
      : code_(code),
        tiles_(tiles),
        source_(source),
        layout_(tiles),
        width_(ByteWidth(tiles.key_type)),
        key_run_(std::min<int64_t>(
            8, kWidestAccessBytes / std::max<int64_t>(width_, ByteWidth(tiles.query_type)))),
        value_tiles_(Padded(tiles.value_size) / kTileSide),
        first_row_(WarpCode::Quotient(code.thread(), code.warp_size()) * kTileSide),
        row_count_(row_count),
        end_key_(end_key),
        memory_(code.dialect().SharedArray(0, tiles.shared_bytes())) {}

  void Emit(Expr first_key) {
    const Expr first_count = StartLoading(first_key, code_.Integer(0));
    for (int i = 0; i < code_.tile_rows(); ++i) {
      rows_.push_back(source_.Locate(AtMost(first_row_ + code_.Row(i), row_count_ - 1)));
    }
    LoadQueries();
    largest_.assign(rows_.size(), code_.Float(kNoLogit).value());
    totals_.assign(rows_.size(), code_.Float(0).value());
    results_.assign(value_tiles_, code_.Zeros());

    // Beside the running sums goes the number of keys in the slot that is being filled.
    LlvmValues carried = Save();
    carried.push_back(first_count.value());
    code_.flow().Loop((end_key_ - first_key).value(), tiles_.keys, carried, [&](llvm::Value* done) {
      const Expr start = first_key + code_.Of(done), count = code_.Of(carried.back());
      const Expr slot = WarpCode::Quotient(code_.Of(done), tiles_.keys) & 1;
      // This slot is now full, and no warp still reads the other.
      code_.dialect().AwaitCopies();
      code_.dialect().Barrier();
      LlvmValues next_count = {code_.Integer(0).value()};
      code_.flow().If((start + count < end_key_).value(), next_count,
                      [&] { next_count[0] = StartLoading(start + count, slot ^ 1).value(); });
      carried.pop_back();
      code_.flow().If((first_row_ < row_count_).value(), carried, [&] {
        Restore(carried);
        llvm::Value* const keys = code_.Advance(memory_, slot, layout_.bytes);
        AddValues(Probabilities(Scores(keys), start, count),
                  code_.Advance(keys, code_.Integer(1), layout_.values_offset));
        carried = Save();
      });
      carried.push_back(next_count[0]);
    });
    Restore(carried);
    StoreResults();
  }

 private:
  // Lifts small probabilities out of f16's subnormals, which have few bits and which gfx90a's products flush.
  double boost() const { return tiles_.query_type == ElementType::kF16 ? 1 << 15 : 1; }

  void ForEachSum(absl::FunctionRef<void(llvm::Value*&)> visit) {
    for (llvm::Value*& value : largest_) visit(value);
    for (llvm::Value*& value : totals_) visit(value);
    for (Tile& tile : results_) {
      for (auto& row : tile) std::ranges::for_each(row, visit);
    }
  }

  LlvmValues Save() {
    LlvmValues values;
    ForEachSum([&](llvm::Value*& value) { values.push_back(value); });
    return values;
  }

  void Restore(const LlvmValues& values) {
    auto next = values.begin();
    ForEachSum([&](llvm::Value*& value) { value = *next++; });
  }

  // Rows past the last key, and columns past the head's size, are zero. Returns the number of keys.
  Expr StartLoading(Expr start, Expr slot) {
    const Expr count = AtMost(end_key_ - start, tiles_.keys);
    const int64_t unit = tiles_.alignment, threads = tiles_.warps * code_.warp_size();
    const int64_t units = Padded(std::max(tiles_.key_size, tiles_.value_size)) * width_ / unit,
                  total = units * tiles_.keys;
    const auto copy_unit = [&](Expr number) {
      const Expr row = WarpCode::Quotient(number, units), column = WarpCode::Remainder(number, units);
      const auto copy = [&](llvm::Value* from, int64_t size, int64_t offset, int64_t stride) {
        const int64_t needed = size * width_ / unit, padded = Padded(size) * width_ / unit;
        const auto start_copy = [&] {
          code_.dialect().StartCopy(
              code_.Advance(from, needed < units ? AtMost(column, needed - 1) : column, unit),
              code_.Advance(memory_, slot * layout_.bytes + row * stride + column * unit + offset, 1), unit,
              (needed < units ? (row < count) & (column < needed) : row < count).value());
        };
        padded < units ? code_.If(column < padded, start_copy) : start_copy();
      };
      const auto [key, value] = source_.KeyAndValueOf(start + AtMost(row, count - 1));
      copy(key, tiles_.key_size, 0, layout_.key_stride);
      copy(value, tiles_.value_size, layout_.values_offset, layout_.value_stride);
    };
    if (total % threads == 0 && total / threads <= kMaxUnrolledCopies) {
      for (int64_t first = 0; first < total; first += threads) copy_unit(code_.thread() + first);
      return count;
    }
    LlvmValues none;
    code_.flow().Loop(code_.Integer(total).value(), threads, none, [&](llvm::Value* first) {
      const Expr number = code_.Of(first) + code_.thread();
      code_.If(number < total, [&] { copy_unit(number); });
    });
    return count;
  }

  // The column of Q and K at which this lane's run starts, among those that begin with its `element`.
  Expr RunStart(int64_t element) const { return code_.quarter() * key_run_ + 4 * element; }

  void LoadQueries() {
    const ElementType type = tiles_.query_type;
    const bool is_whole =
        tiles_.key_size == Padded(tiles_.key_size) && tiles_.alignment >= key_run_ * ByteWidth(type);
    queries_.assign(Padded(tiles_.key_size) / kTileSide, code_.Zeros());
    for (size_t row = 0; row < rows_.size(); ++row) {
      llvm::Value* const query = source_.QueryOf(rows_[row]);
      for (int64_t element = 0; element < 4 * std::ssize(queries_); element += key_run_) {
        LlvmValues run;
        if (is_whole) {
          run = code_.LoadFactors(code_.Advance(query, RunStart(element), ByteWidth(type)), key_run_, type,
                                  type);
        }
        for (int64_t i = std::ssize(run); i < key_run_; ++i) {
          const Expr column = RunStart(element) + i;
          const Expr value =
              code_.Load(type, code_.Advance(query, AtMost(column, tiles_.key_size - 1), ByteWidth(type)));
          run.push_back(code_.Factor(Select(column < tiles_.key_size, value, 0), type));
        }
        for (int64_t i = 0; i < key_run_; ++i) queries_[(element + i) / 4][row][i % 4] = run[i];
      }
    }
  }

  // `place` is this lane's, and `offset` the same for all: the instruction then holds the latter.
  LlvmValues LoadRun(llvm::Value* place, int64_t offset, int64_t count) {
    return code_.LoadFactors(code_.Advance(place, code_.Integer(offset), 1), count, tiles_.key_type,
                             tiles_.query_type);
  }

  std::vector<Tile> Scores(llvm::Value* keys) {
    std::vector<Tile> scores(tiles_.keys / kTileSide, code_.Zeros());
    LlvmValues places;
    for (int row = 0; row < code_.tile_rows(); ++row) {
      places.push_back(code_.Advance(keys, code_.Row(row) * layout_.key_stride + RunStart(0) * width_, 1));
    }
    for (int64_t element = 0; element < 4 * std::ssize(queries_); element += key_run_) {
      for (int64_t tile = 0; tile < std::ssize(scores); ++tile) {
        std::vector<Tile> factors(key_run_ / 4, code_.Zeros());
        for (size_t row = 0; row < places.size(); ++row) {
          const LlvmValues run =
              LoadRun(places[row], tile * kTileSide * layout_.key_stride + 4 * element * width_, key_run_);
          for (int64_t i = 0; i < key_run_; ++i) factors[i / 4][row][i % 4] = run[i];
        }
        for (size_t i = 0; i < factors.size(); ++i) {
          code_.Multiply(tiles_.query_type, queries_[element / 4 + i], factors[i], scores[tile],
                         tiles_.is_precise);
        }
      }
    }
    return scores;
  }

  // Relative to each row's largest logit so far, to which the running sums are scaled too.
  std::vector<Tile> Probabilities(std::vector<Tile> scores, Expr start, Expr count) {
    const auto larger = [](Expr a, Expr b) { return a.With(a.builder().CreateMaxNum(a.value(), b.value())); };
    for (size_t row = 0; row < rows_.size(); ++row) {
      Expr largest = code_.Of(largest_[row]);
      for (int tile = 0; tile < std::ssize(scores); ++tile) {
        for (int i = 0; i < 4; ++i) {
          const Expr key = code_.Column(i) + tile * kTileSide;
          const Expr logit =
              source_.Logit(code_.Of(scores[tile][row][i]), rows_[row], start + AtMost(key, count - 1));
          scores[tile][row][i] = Select(key < count, logit, kNoLogit).value();
          largest = larger(largest, code_.Of(scores[tile][row][i]));
        }
      }
      largest = code_.AcrossRow(largest, larger);
      const Expr shift = Select(largest == kNoLogit, 0, largest),
                 scale = code_.Exp(code_.Of(largest_[row]) - shift);
      Expr total = code_.Of(totals_[row]) * scale;
      for (Tile& tile : scores) {
        for (llvm::Value*& score : tile[row]) {
          const Expr probability = code_.Exp(code_.Of(score) - shift);
          total = total + probability;
          score = code_.Factor(boost() == 1 ? probability : probability * boost(), tiles_.query_type);
        }
      }
      for (Tile& tile : results_) {
        for (llvm::Value*& result : tile[row]) result = (code_.Of(result) * scale).value();
      }
      largest_[row] = largest.value();
      totals_[row] = total.value();
    }
    return scores;
  }

  // Column c of result tile t stands for column c * value_tiles_ + t of V.
  void AddValues(const std::vector<Tile>& probabilities, llvm::Value* values) {
    const int64_t run_length = std::gcd(value_tiles_, std::min<int64_t>(8, kWidestAccessBytes / width_));
    for (int64_t tile = 0; tile < std::ssize(probabilities); ++tile) {
      for (int64_t first = 0; first < value_tiles_; first += run_length) {
        std::vector<Tile> factors(run_length, code_.Zeros());
        for (int row = 0; row < code_.tile_rows(); ++row) {
          for (int key = 0; key < 4; ++key) {
            llvm::Value* const place = code_.Advance(
                values, code_.Column(key) * layout_.value_stride + code_.Row(row) * (value_tiles_ * width_),
                1);
            const LlvmValues run =
                LoadRun(place, tile * kTileSide * layout_.value_stride + first * width_, run_length);
            for (int64_t i = 0; i < run_length; ++i) factors[i][row][key] = run[i];
          }
        }
        for (int64_t i = 0; i < run_length; ++i) {
          code_.Multiply(tiles_.query_type, probabilities[tile], factors[i], results_[first + i],
                         tiles_.is_precise);
        }
      }
    }
  }

  void StoreResults() {
    for (int row = 0; row < code_.tile_rows(); ++row) {
      const Expr total = code_.AcrossRow(code_.Of(totals_[row]), [](Expr a, Expr b) { return a + b; });
      code_.If(first_row_ + code_.Row(row) < row_count_, [&] {
        const Expr scale = (1 / boost()) / total;
        for (int i = 0; i < 4; ++i) {
          for (int64_t tile = 0; tile < value_tiles_; ++tile) {
            const Expr column = code_.Column(i) * value_tiles_ + tile;
            const auto store = [&] {
              source_.StoreResult(rows_[row], column, code_.Of(results_[tile][row][i]) * scale);
            };
            tiles_.value_size < Padded(tiles_.value_size) ? code_.If(column < tiles_.value_size, store)
                                                          : store();
          }
        }
        code_.If(code_.quarter() == 0,
                 [&] { source_.StoreLogOfSum(rows_[row], code_.Of(largest_[row]) + Log(total)); });
      });
    }
  }

  WarpCode& code_;
  const AttentionTiles& tiles_;
  AttentionSource& source_;
  const SlotLayout layout_;
  const int64_t width_;    // Of an element of K or V.
  const int64_t key_run_;  // The elements of Q or K that a lane loads at once.
  const int64_t value_tiles_;
  const Expr first_row_, row_count_, end_key_;
  llvm::Value* const memory_;
  std::vector<math::Exprs> rows_;
  std::vector<Tile> queries_, results_;
  LlvmValues largest_, totals_;  // By row. A total is of this lane's columns only.
};

}  // namespace

int64_t AttentionTiles::shared_bytes() const { return 2 * SlotLayout(*this).bytes; }

void AttentionTiles::FitIn(const Architecture& architecture) {
  const int64_t limit = architecture.warp_size == 64 ? 64 << 10 : 96 << 10;
  if (key_size * ByteWidth(query_type) > 256 || value_size > 128) keys = std::min(keys, 2 * kTileSide);
  while (shared_bytes() > limit && keys > kTileSide) keys /= 2;
  pads_rows = shared_bytes() <= limit;
}

std::string AttentionTiles::ToString() const {
  return absl::StrCat(rows(), " ", query_type, " rows by ", keys, " ", key_type, " keys, sizes ", key_size,
                      " and ", value_size, ", aligned to ", alignment, is_precise ? ", precise" : "");
}

void EmitAttention(WarpCode& code, const AttentionTiles& tiles, AttentionSource& source, Expr row_count,
                   Expr first_key, Expr end_key) {
  Attention(code, tiles, source, row_count, end_key).Emit(first_key);
}

}  // namespace kiln::gpu
