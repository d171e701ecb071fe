package cli_test

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox"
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

// A learner that is cut off goes on naming its leader, and trails it by very little.
func TestWaitForALearnerThatIsCutOff(t *testing.T) {
	p := withRelays(t, sandbox.Options{Machines: sandbox.Machines(1), Plain: true})
	p.add("cp-2", "b")
	st.StartLearner(t, p.Main(), "cp-2")
	wait := []string{"wait", "cp-2", "-f", p.inventory("cp-1", "cp-2")}
	st.Run(t, wait...).Want(t, 0)

	p.cut("cp-1", "cp-2", fault{reset: true})
	_, err := p.member("cp-1").Client().Put(p.ctx(), "missed", "")
	p.must(err)
	waiting := st.Spawn(t, st.Command(t, wait...))
	waiting.WaitForStderr("waiting for cp-2 to catch up")

	// Under steady writes, it may never have the very latest entry.
	writer := p.Main().StartWriter(t.Context(), sandbox.WriterOptions{Interval: time.Millisecond})
	defer writer.Stop()
	p.cut("cp-1", "cp-2", fault{})
	waiting.Wait().Want(t, 0, "Healthy and caught up: cp-2")
}
