// Ragged paged attention as a custom call: what the kernels of every platform must compute.
//
//   operands  q [T,Hq,D], kv_pages [P,page_size,2*Hkv,D], kv_lens s32[S], page_indices s32[S,pages_per_seq],
//             cu_q_lens s32[S+1], num_seqs s32[1], and in the updating form k and v [T,Hkv,D]
//   results   the output, shaped as q; in the updating form also kv_pages, in the operand's memory
//
// Sequence s < num_seqs owns the rows [cu_q_lens[s], cu_q_lens[s+1]) of q. Its row r has the position
// p = kv_len - q_len + r. Key t is in row t % page_size of page page_indices[s, t / page_size], with K at
// even heads and V at odd ones. Rows of the cache that no query sees may hold anything, NaN included.
//
// A sequence is sound if its rows are a range within [0, T] that starts at or after the end of every earlier
// such range, q_len <= kv_len <= pages_per_seq * page_size, and the pages of its keys from FirstKey(its first
// position) to kv_len are in [0, P). One with no rows is always sound. If num_seqs is outside [0, S], none
// is. Other sequences read and write nothing. Rows of the output that no sound sequence owns are zero if all
// sequences are sound, and NaN if not.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/runtime/custom/kernel_call.h"
#include "xla/runtime/custom/registry.h"

namespace kiln {

inline constexpr std::string_view kAttentionTarget = "kiln_ragged_paged_attention";

struct AttentionProblem {
  enum Operand { kQueries, kPages, kLengths, kPageTable, kQueryStarts, kSequenceCount, kNewKeys, kNewValues };

  static constexpr int64_t kMaxHeadSize = 256;

  // Checks the shapes, and the attributes, which have the names of JAX's keyword arguments.
  static absl::StatusOr<AttentionProblem> Of(const KernelCall& call);

  ElementType query_type;  // f32, bf16 or f16.
  ElementType cache_type;  // One of those, or a signed 8-bit float.
  int64_t tokens, query_heads, kv_heads, head_size;
  int64_t pages, page_size, sequences, pages_per_sequence;
  bool updates_cache;  // k and v go to the positions [kv_len - q_len, kv_len) first.

  float logit_scale;   // sm_scale * k_scale.
  float output_scale;  // v_scale.
  float soft_cap;      // If not 0, a scaled logit x becomes soft_cap * tanh(x / soft_cap).
  bool is_causal;      // Keys t > p are masked.
  int64_t window;      // If not 0, keys t <= p - window are masked.
  // Added to masked logits. From -1e9 down it is -infinity here, and masked keys need not be read.
  float mask_value;

  // The tunables, 0 where the call leaves them open.
  int64_t pages_per_block;    // num_kv_pages_per_block
  int64_t queries_per_block;  // num_queries_per_block

  int64_t group_size() const { return query_heads / kv_heads; }
  bool skips_masked_keys() const { return mask_value == -std::numeric_limits<float>::infinity(); }
  bool Sees(int64_t position, int64_t key) const {
    return (!is_causal || key <= position) && (window == 0 || key > position - window);
  }
  // The keys that the query at `position` must read are [FirstKey, EndKey).
  int64_t FirstKey(int64_t position) const {
    return window != 0 && skips_masked_keys() ? std::max<int64_t>(position - window + 1, 0) : 0;
  }
  int64_t EndKey(int64_t position, int64_t length) const {
    return is_causal && skips_masked_keys() ? position + 1 : length;
  }
};

// Block sizes, in keys and in rows of the products (queries times group_size).
struct AttentionBlocks {
  int64_t default_keys, default_rows;
  std::vector<int64_t> candidate_keys, candidate_rows;
};

// A platform's kernel, less make_thunk and scratch_size: the checks, the alias, the tunables and a sample
// batch.
CustomKernel AttentionKernel(AttentionBlocks blocks);

}  // namespace kiln
