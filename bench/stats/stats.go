//go:build bench

// Package stats sums up the benchmarks' samples.
package stats

import (
	"cmp"
	"math"
	"slices"
)

// Quantile returns the least sample that the fraction q of all samples do not
// exceed. There must be a sample, and q must be above 0 and at most 1.
func Quantile[T cmp.Ordered](samples []T, q float64) T {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(q*float64(len(samples))))-1]
}

// Median returns the middle sample, or the lesser of the middle two.
func Median[T cmp.Ordered](samples []T) T { return Quantile(samples, 0.5) }
