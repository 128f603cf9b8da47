#include "xla/testing/generator.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "xla/testing/random_program.h"

namespace kiln {

Generator::Generator(Setting& setting, Supplier supply, int depth, int64_t repeats)
    : setting_(setting), supply_(std::move(supply)), depth_(depth), repeats_(repeats) {}

std::shared_ptr<Computation> Generator::Program(int64_t operation_count) {
  // Large arrays are rare, so they often go to what has a special path for them.
  if (elements_ >= 1000 && random_.Below(4) < (elements_ >= 10'000 ? 3 : 1)) {
    const auto make = random_.Among<Value (Generator::*)(Value)>(
        {&Generator::MatrixProduct, &Generator::MatrixProduct, &Generator::MatrixProduct,
         &Generator::MatrixProduct, &Generator::ImageConvolution, &Generator::ImageConvolution,
         &Generator::Histogram, &Generator::LongReduction, &Generator::LongReduction, &Generator::Loop,
         &Generator::Sort, &Generator::Stencil});
    (this->*make)(AnyWithElements(1));
  }
  random_.OneIn(elements_ >= 10'000 ? 3 : 8) ? GrowLayers(operation_count) : Grow(operation_count);
  Values& results = computation_->results;
  for (const Value value : Unused()) {
    const bool is_precise = IsFloat(ComponentType(value.type())) && BitWidth(value.type()) >= 16;
    if (is_precise && random_.OneIn(6)) {
      Inexact(value);
    } else if (!random_.OneIn(16)) {
      results.push_back(value);
    }
  }
  // These may be parameters, constants, results already, or values that would otherwise be fused away.
  while (results.empty() || random_.OneIn(3)) results.push_back(random_.Among(pool_));
  if (random_.OneIn(12)) results.push_back(random_.Among(results));
  computation_->name = "main";
  return computation_;
}

void Generator::Grow(int64_t operation_count) {
  struct Family {
    Value (Generator::*make)(Value);
    int weight;
    int least_rank = -1;  // If not negative, the operand also has elements.
  };
  const int nests = depth_ < 3 ? (depth_ == 0 ? 2 : 1) : 0, ends = depth_ == 0;
  const int roomy = elements_ >= 10'000 ? 2 : elements_ >= 1000;
  const Family families[] = {
      {&Generator::Unary, 8},
      {&Generator::Binary, 20},
      {&Generator::MultiplyAdd, 1},
      {&Generator::Choice, 5},
      {&Generator::Mask, 2, 1},
      {&Generator::Conversion, 8},
      {&Generator::Identity, 10},
      {&Generator::Function, 2},
      {&Generator::RandomBits, 1},
      {&Generator::Rearrangement, 16},
      {&Generator::Slice, 8},
      {&Generator::Join, 7, 1},
      {&Generator::Roll, 1, 1},
      {&Generator::Stencil, 2, 1},
      {&Generator::Update, 6},
      {&Generator::GatherOrScatter, 8, 0},
      {&Generator::Histogram, 1 + 2 * roomy, 1},
      {&Generator::Reduction, 11},
      {&Generator::RowStatistic, 4, 1},
      {&Generator::Pairs, 1},
      {&Generator::ArgMax, 2, 1},
      {&Generator::SelectAndScatter, 2, 1},
      {&Generator::Sort, 4, 1},
      {&Generator::Dot, 6},
      {&Generator::MatrixProduct, 1 + 4 * roomy},
      {&Generator::Convolve, 4, 3},
      {&Generator::ImageConvolution, 2 * roomy},
      {&Generator::Gelu, ends * roomy},
      {&Generator::Attention, ends * roomy},
      {&Generator::Fourier, 2 * ends},
      {&Generator::Triangular, ends},
      {&Generator::Loop, 5 * nests},
      {&Generator::Branches, 2 * nests},
      {&Generator::Call, nests},
  };
  std::vector<const Family*> lottery;
  for (const Family& family : families) lottery.insert(lottery.end(), family.weight, &family);
  // Half the programs favour a few families, whose members then meet each other.
  for (int favourites = random_.OneIn(2) ? 3 : 0; favourites > 0; --favourites) {
    lottery.insert(lottery.end(), 40, random_.Among(lottery));
  }
  for (const Family* family = nullptr; ProgramLength(*computation_) < operation_count;) {
    if (family == nullptr || !random_.OneIn(8)) family = random_.Among(lottery);
    (this->*family->make)(family->least_rank < 0 ? Any() : AnyWithElements(family->least_rank));
  }
}

// A chain of products, row statistics and what usually comes between them, which fuse into tiled kernels.
void Generator::GrowLayers(int64_t operation_count) {
  using enum ElementType;
  const auto start = [&] {
    return Fresh({random_.Among({kF32, kF32, kF32, kBF16, kF64, kS32}),
                  random_.Sizes(random_.Between(2, 4), elements_)});
  };
  Value x = start();
  while (ProgramLength(*computation_) < operation_count) {
    // Branching off an earlier layer makes residuals and sibling reductions.
    if (random_.OneIn(5)) x = random_.Among(pool_);
    while (x.shape().rank() < 2 || x.shape().element_count() == 0 ||
           x.shape().element_count() > 3 * elements_) {
      x = random_.OneIn(4) ? start() : random_.Among(pool_);
    }
    const auto make = random_.Among<Value (Generator::*)(Value)>(
        {&Generator::Dot, &Generator::Dot, &Generator::MatrixProduct, &Generator::RowStatistic,
         &Generator::RowStatistic, &Generator::Binary, &Generator::Binary, &Generator::Function,
         &Generator::Choice, &Generator::Rearrangement, &Generator::Reduction, &Generator::Join,
         &Generator::Stencil, &Generator::Update});
    x = x.shape().rank() > 2 && random_.OneIn(12) ? Convolve(x) : (this->*make)(x);
  }
}

Values Generator::Unused() const {
  absl::flat_hash_set<Value> used(computation_->results.begin(), computation_->results.end());
  for (const auto& instruction : computation_->instructions) {
    used.insert(instruction->operands.begin(), instruction->operands.end());
  }
  Values unused;
  for (const Value value : pool_) {
    if (!used.contains(value) && value->opcode != Opcode::kParameter) unused.push_back(value);
  }
  return unused;
}

}  // namespace kiln
