//go:build !linux

package sandbox

import "os/exec"

// Only Linux can tie a child's life to its parent's.
func dieWithParent(*exec.Cmd) {}

func awaitStop(int) {}
