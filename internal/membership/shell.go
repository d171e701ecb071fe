package membership

import (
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

// commandLine quotes words and appends flags, which are quoted already.
func commandLine(program string, words []string, flags string) string {
	for _, word := range words {
		program += " " + Quote(word)
	}
	return strings.TrimSpace(program + " " + flags)
}

// Command is a quorate command for this control plane, ready to paste.
func (v *View) Command(words ...string) string {
	return commandLine("quorate", words, v.Inventory.Flags)
}

// etcdctl is an etcdctl command for this cluster, ready to paste.
func (c *Cluster) etcdctl(words ...string) string {
	return commandLine("etcdctl", words, c.Spec.EtcdctlFlags)
}
