package host

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}

func TestHooksRunARealMember(t *testing.T) {
	t.Parallel()
	ctx, cp := st.Context(t), st.Start(t, sandbox.Options{Machines: sandbox.Machines(1), Plain: true, Launcher: sandbox.Embedded{}})
	m, given := cp.Main().Member("cp-1"), st.Hooks(t, cp)
	hooks := inventory.Hooks{Start: given.Start, Stop: given.Stop, KeepsData: true}
	spec := membership.ClusterSpec{Name: "main", DataDir: strings.Replace(m.DataDir, "cp-1", "{name}", 1)}
	machine := &membership.Machine{Name: "cp-1", Addresses: []string{m.Machine.Address}}
	h := NewFleet([]membership.ClusterSpec{spec}, hooks, nil).Host(machine, "main")
	_, err := m.Client().Put(ctx, "key", "kept")
	st.Check(t, err)

	seen, err := h.Describe(ctx)
	if st.Check(t, err); seen.Stopped || seen.MemberID != m.ID() || seen.ClusterID != cp.Main().ID || seen.Supervisor != membership.InventoryHooks {
		t.Fatalf("a running member is described as %+v", seen)
	}
	if _, err := h.MoveAside(ctx, seen); !errors.Is(err, datadir.ErrRunning) {
		t.Fatalf("moving a running member's data: %v", err)
	}

	st.Check(t, h.Stop(ctx))
	hooks.KeepsData = false
	wantError(t, NewFleet([]membership.ClusterSpec{spec}, hooks, nil).Host(machine, "main").Start(ctx, nil), "hooks.keepsData")
	st.Check(t, h.Start(ctx, nil))
	st.Check(t, m.WaitReady(ctx))
	if got, err := m.Client().Get(ctx, "key"); err != nil || len(got.Kvs) != 1 {
		t.Fatalf("after a restart: %v, %v", got, err)
	}

	st.Check(t, h.Stop(ctx))
	other := seen
	other.MemberID++
	_, err = h.MoveAside(ctx, other)
	wantError(t, err, "now holds member "+m.ID().String())
	aside, err := h.MoveAside(ctx, seen)
	st.Check(t, err)
	if id, err := datadir.ReadIdentity(aside); err != nil || id.MemberID != m.ID() || filepath.Dir(aside) != filepath.Dir(m.DataDir) {
		t.Errorf("%s holds %v, %v", aside, id, err)
	}
	if again, err := h.MoveAside(ctx, seen); again != "" || err != nil {
		t.Errorf("a second move gave %q, %v", again, err)
	}
	if left, err := os.ReadDir(m.DataDir); len(left) > 0 || err != nil {
		t.Errorf("the data directory has %v, %v", left, err)
	}
}

func TestMachineOutOfReach(t *testing.T) {
	t.Parallel()
	far := &membership.Machine{Name: "cp-9", Addresses: []string{"203.0.113.9"}}
	if _, err := NewFleet(nil, inventory.Hooks{}, nil).Host(far, "main").Describe(t.Context()); !errors.Is(err, ErrNoSSH) {
		t.Errorf("without ssh: %v", err)
	}
	for _, dataDir := range []string{"", "/var/lib/etcd"} {
		h := NewFleet([]membership.ClusterSpec{{Name: "main", DataDir: dataDir}}, inventory.Hooks{Start: []string{"true"}}, nil).Host(far, "main")
		if facts, err := h.Describe(t.Context()); err != nil || facts.Data != membership.DataUnseen || facts.Stopped {
			t.Errorf("with hooks: %+v, %v", facts, err)
		}
		wantError(t, h.Stop(t.Context()), "no hooks.stop")
	}
	far.SSHHost = "-V"
	_, err := NewFleet(nil, inventory.Hooks{}, &inventory.SSH{}).Host(far, "main").Describe(t.Context())
	wantError(t, err, `"-V" is not a name for ssh`)
}
