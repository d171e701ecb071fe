package cli_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// etcd lists a learner without a name until it has started.
func TestALearnerIsShownByName(t *testing.T) {
	p := lax(t, machines(1))
	p.add("cp-2", "b")
	added := st.Run(t, p.join("cp-2", "--no-wait")...).Want(t, 0)
	wantText(t, added.Stderr, "add cp-2 to main", "status shows its ID")

	file := p.inventory("cp-1", "cp-2")
	members, err := p.Main().Members(p.ctx())
	p.must(err)
	var id string
	for _, m := range members {
		if m.IsLearner {
			id = strconv.FormatUint(m.ID, 16)
		}
	}
	wantText(t, st.Run(t, "status", "-f", file).Stdout, "  cp-2    "+id)
	waiting := st.Spawn(t, st.Command(t, p.join("cp-2")...))
	waiting.WaitForStderr("waiting for etcd to be started")
	waiting.Signal(os.Interrupt)
	for _, run := range []st.Result{
		waiting.Wait(),
		st.Run(t, p.join("cp-2", "--dry-run")...),
		st.Run(t, "plan", "-f", file),
		st.Run(t, "remove", "cp-2", "--yes", "-f", file),
	} {
		if text := run.Stdout + run.Stderr; strings.Contains(text, id) || !strings.Contains(text, "main     cp-2") {
			t.Errorf("want cp-2 and not %s from %v", id, run)
		}
	}
}
