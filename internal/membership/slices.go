package membership

import "slices"

// find returns the first element that satisfies ok, or nil.
func find[T any](s []*T, ok func(*T) bool) *T {
	if i := slices.IndexFunc(s, ok); i >= 0 {
		return s[i]
	}
	return nil
}

// filter returns, in a new slice, the elements that satisfy ok.
func filter[T any](s []T, ok func(T) bool) []T {
	var kept []T
	for _, e := range s {
		if ok(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

// count returns how many elements satisfy ok.
func count[T any](s []T, ok func(T) bool) int {
	n := 0
	for _, e := range s {
		if ok(e) {
			n++
		}
	}
	return n
}

// trueFirst compares two conditions so that the one that holds sorts first.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
