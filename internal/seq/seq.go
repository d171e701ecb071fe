// Package seq has the few functions on slices that the standard library lacks.
package seq

import (
	"slices"
	"strings"
)

// Find returns the first element that satisfies ok, or nil.
func Find[T any](s []*T, ok func(*T) bool) *T {
	if i := slices.IndexFunc(s, ok); i >= 0 {
		return s[i]
	}
	return nil
}

// Filter returns, in a new slice, the elements that satisfy ok.
func Filter[T any](s []T, ok func(T) bool) []T {
	var kept []T
	for _, e := range s {
		if ok(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

// Count returns how many elements satisfy ok.
func Count[T any](s []T, ok func(T) bool) int {
	n := 0
	for _, e := range s {
		if ok(e) {
			n++
		}
	}
	return n
}

// Map returns what f makes of each element. The result is never nil.
func Map[T, U any](s []T, f func(T) U) []U {
	mapped := make([]U, len(s))
	for i, e := range s {
		mapped[i] = f(e)
	}
	return mapped
}

// Join joins the texts of the elements.
func Join[T any](s []T, separator string, text func(T) string) string {
	return strings.Join(Map(s, text), separator)
}

// TrueFirst compares two conditions so that the one that holds sorts first.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
