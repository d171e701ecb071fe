//go:build bench

package stats

import (
	"regexp"
	"strconv"
)

var gcTrace = regexp.MustCompile(`\d+->(\d+)->\d+ MB`)

// PeakHeap reads what a program printed under GODEBUG=gctrace=1. It returns the
// largest heap, garbage included, at the end of a collection.
func PeakHeap(stderr string) (mib int) {
	for _, match := range gcTrace.FindAllStringSubmatch(stderr, -1) {
		n, _ := strconv.Atoi(match[1])
		mib = max(mib, n)
	}
	return mib
}
