// Chooses the next token from a sequence's logits.

#include "Sequence.h"

#include <math.h>

using namespace dlc::runtime;

namespace {
struct Candidate {
  /// The likelier comes first.
  bool operator<(const Candidate &other) const {
    return weight > other.weight ||
           (weight == other.weight && token < other.token);
  }

  float weight;
  int32_t token;
};
} // namespace

/// From 0 up to 1, by the mixing function of SplitMix64.
static double drawUniform(uint64_t seed, uint64_t position) {
  uint64_t bits = seed * dlc::seedSpacing + (position + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

/// The first of the largest, or -1 if one is NaN.
static int64_t findLikeliest(std::span<const float> logits) {
  int64_t best = 0;
  float largest = -HUGE_VALF;
  for (int64_t token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= largest) [[likely]]
      continue;
    if (isnan(logits[token]))
      return -1;
    largest = logits[best = token];
  }
  return best;
}

static double addWeights(std::span<const Candidate> candidates) {
  double total = 0;
  for (Candidate each : candidates)
    total += each.weight;
  return total;
}

/// How many of the first candidates it takes to exceed a weight.
static size_t countUpTo(std::span<const Candidate> candidates, double weight) {
  size_t count = 0;
  while (count < candidates.size() && weight >= 0)
    weight -= candidates[count++].weight;
  return count;
}

static std::span<Candidate> keepNucleus(std::span<Candidate> all,
                                        double share) {
  double total = addWeights(all);
  // Those below this cannot add up to the share that is left out, so they need
  // no sorting.
  double least = (1 - share) * total / static_cast<double>(all.size());
  auto end = std::partition(all.begin(), all.end(), [&](Candidate each) {
    return each.weight >= least;
  });
  std::sort(all.begin(), end);
  all = all.first(end - all.begin());
  return all.first(countUpTo(all, share * total));
}

static bool sample(DlcCall &call, const dlc_sequence &sequence,
                   const dlc_sampling &options, int64_t &token) {
  size_t words = 0;
  const float *logits = dlc_model_logits(&sequence, &words);
  if (!logits)
    return call.fail(DLC_INVALID_ARGUMENT,
                     "the sequence has no logits until a token is appended");
  if (!(options.temperature >= 0 && options.temperature < HUGE_VALF &&
        options.top_k >= 0 && options.top_p >= 0 && options.top_p <= 1))
    return call.fail(
        DLC_INVALID_ARGUMENT,
        "the temperature and top_k must not be negative, and top_p "
        "must be from 0 to 1");
  int64_t best = findLikeliest({logits, words});
  if (best < 0 || !isfinite(logits[best]))
    return call.fail(DLC_CHECK_FAILED, "the logits are not finite");
  token = best;
  if (options.temperature == 0)
    return true;

  if (!call.spareBytes.reserve(words * sizeof(Candidate)))
    return failForMemory(call);
  std::span kept(reinterpret_cast<Candidate *>(call.spareBytes.data()), words);
  for (int32_t each = 0; each < std::ssize(kept); ++each)
    kept[each] = {logits[each], each};
  if (options.top_k > 0 && options.top_k < std::ssize(kept)) {
    std::partial_sort(kept.begin(), kept.begin() + options.top_k, kept.end());
    kept = kept.first(options.top_k);
  }
  for (Candidate &each : kept)
    each.weight = expf((each.weight - logits[best]) / options.temperature);
  if (options.top_p > 0 && options.top_p < 1)
    kept = keepNucleus(kept, options.top_p);
  double drawn = drawUniform(options.seed, sequence.tokens) * addWeights(kept);
  token = kept[countUpTo(kept, drawn) - 1].token;
  return true;
}

dlc_status dlc_model_sample(dlc_context *context, const dlc_sequence *sequence,
                            const dlc_sampling *sampling, int64_t *token) {
  if (begin(context, sequence) &&
      (token ||
       context->fail(DLC_INVALID_ARGUMENT, "the token's place is null")))
    sample(*context, *sequence, sampling ? *sampling : dlc_sampling{}, *token);
  return getStatus(context);
}
