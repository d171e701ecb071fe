package cli_test

import (
	"testing"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestChecks(t *testing.T) {
	p := lax(t, sandbox.Options{Machines: []sandbox.MachineSpec{{Name: "cp-1", Zone: "a"}, {Name: "cp-2", Zone: "a"}, {Name: "cp-3", Zone: "b"}}})
	p.lead("cp-1")
	file := p.inventory("cp-1", "cp-2", "cp-3")
	check := func(args ...string) st.Result {
		return st.Run(t, append([]string{"check", args[0], "-f", file}, args[1:]...)...)
	}

	check("stop", "cp-2").Want(t, 0, "Safe")
	check("stop", "--zone", "b").Want(t, 0)
	check("stop", "--zone", "a").Want(t, 3, "cp-1, cp-2")
	check("stop", "--zone", "z").Want(t, 1).WantStderr(t, `zone "z"`)
	check("stop", "cp-9").Want(t, 1).WantStderr(t, "cp-9")
	check("stop", "cp-2", "cp-3", "--", "echo", "it ran").Want(t, 3)
	check("stop", "cp-2", "--", "false").Want(t, 1).WantStderr(t, "exit status 1")
	// A command that runs under the lock keeps out whoever else wants it.
	check("stop", "cp-2", "--", st.Quorate(t), "remove", "cp-3", "--yes", "--timeout", "3s", "-f", file).Want(t, 1).WantStderr(t, "held by quorate check stop", "exit status 5")
	check("destroy", "cp-3").Want(t, 3, "quorate remove cp-3")
	check("destroy", "cp-9").Want(t, 0)
	st.Run(t, p.direct("check", "destroy", "cp-9")...).Want(t, 1).WantStderr(t, "typo")
	st.RunJSON(t, 2, "status", "-f", file).Finding(t, "zone-risk")

	p.Kill("cp-3")
	check("stop", "cp-2").Want(t, 3, "cp-3 is down")
	check("stop", "cp-3").Want(t, 0)
	p.wantMembers(0, "cp-1", "cp-2", "cp-3")
}
