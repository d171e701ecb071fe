// Package shell writes commands that can be pasted into a POSIX shell as they are.
package shell

import (
	"cmp"
	"strings"
)

// Quote makes word one argument of a POSIX shell command.
func Quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Command quotes words and appends flags, which are quoted already.
func Command(program string, words []string, flags string) string {
	for _, word := range words {
		program += " " + Quote(word)
	}
	return strings.TrimSpace(program + " " + flags)
}

// An Invocation is the way to run quorate again on the same control plane, so that
// a remedy can be pasted as it is. Both fields are quoted for the shell already.
type Invocation struct {
	// Program is "quorate" if it is empty.
	Program string
	Flags   string
}

// With returns the invocation with one more flag.
func (i Invocation) With(flag, value string) Invocation {
	i.Flags = strings.TrimSpace(i.Flags + " " + flag + " " + Quote(value))
	return i
}

// Offline returns the invocation for commands that reach no control plane.
func (i Invocation) Offline() Invocation { return Invocation{Program: i.Program} }

// Command is a quorate command, ready to paste.
func (i Invocation) Command(words ...string) string {
	return Command(cmp.Or(i.Program, "quorate"), words, i.Flags)
}
