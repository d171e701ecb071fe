//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const (
	clients     = 3
	registerKey = "/chaos/register"
	// never is when a write that got no answer returned: it may land at any time.
	never = math.MaxInt64
)

// access is a read or a write of the register. No value is written twice.
type access struct {
	write bool
	value string
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(access)
		return a.write || a.value == state, a.value
	},
	DescribeOperation: func(input, _ any) string { return fmt.Sprintf("%+v", input) },
}

// history is what clients saw of one register, through members picked at random.
// Those include learners, leavers and members that are cut off.
type history struct {
	began time.Time
	stop  context.CancelFunc
	wg    sync.WaitGroup

	mu  sync.Mutex
	ops []porcupine.Operation
}

func recordHistory(ctx context.Context, c *sandbox.Cluster, seed uint64) *history {
	h := &history{began: time.Now()}
	ctx, h.stop = context.WithCancel(ctx)
	for id := range clients {
		d := dice{rand.New(rand.NewPCG(seed, uint64(id+1)))}
		h.wg.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				if m := pick(d, c.Seats()...); m.Running() {
					ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
					_ = h.do(ctx, id, m.Client(), access{write: d.oneIn(2), value: fmt.Sprintf("%d-%d", id, n)})
					cancel()
				}
				time.Sleep(time.Duration(d.IntN(300)) * time.Millisecond)
			}
		})
	}
	return h
}

// do makes an access and records it, unless it is a read that failed.
func (h *history) do(ctx context.Context, id int, client *clientv3.Client, a access) error {
	request := clientv3.OpGet(registerKey)
	if a.write {
		request = clientv3.OpPut(registerKey, a.value)
	}
	op := porcupine.Operation{ClientId: id, Call: int64(time.Since(h.began))}
	reply, err := client.Do(ctx, request)
	op.Return = int64(time.Since(h.began))
	switch {
	case err != nil && !a.write:
		return err
	case err != nil:
		op.Return = never
	case !a.write:
		a.value = ""
		for _, kv := range reply.Get().Kvs {
			a.value = string(kv.Value)
		}
	}
	op.Input = a
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ops = append(h.ops, op)
	return err
}

// verify stops the clients, reads the register a last time, and returns the
// length of the history if that is linearizable.
func (h *history) verify(t *testing.T, c *sandbox.Cluster) int {
	t.Helper()
	h.stop()
	h.wg.Wait()
	ctx := sandboxtest.Context(t)
	sandboxtest.Eventually(t, "a last read", func() error {
		client, err := c.Client(ctx)
		if err != nil {
			return err
		}
		return h.do(ctx, 0, client, access{})
	})
	ops := withoutUnseenWrites(h.ops)
	result, info := porcupine.CheckOperationsVerbose(register, ops, sandboxtest.Patience)
	if result != porcupine.Ok {
		path := filepath.Join(os.TempDir(), fmt.Sprintf("quorate-chaos-%s.html", filepath.Base(t.Name())))
		sandboxtest.Check(t, porcupine.VisualizePath(register, info, path))
		t.Fatalf("porcupine's verdict on %d operations is %s; see %s", len(ops), result, path)
	}
	return len(ops)
}

// withoutUnseenWrites drops unanswered writes whose value nobody read. They can
// always be ordered last, and each would double the search.
func withoutUnseenWrites(ops []porcupine.Operation) []porcupine.Operation {
	seen := map[string]bool{}
	for _, op := range ops {
		if a := op.Input.(access); !a.write {
			seen[a.value] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(ops), func(op porcupine.Operation) bool {
		return op.Return == never && !seen[op.Input.(access).value]
	})
}

func TestCheckerCatchesALostWrite(t *testing.T) {
	for _, tc := range []struct {
		name       string
		secondEnds int64
		read       string
		legal      bool
	}{
		{"the last write is read", 4, "second", true},
		{"an acknowledged write is lost", 4, "first", false},
		{"an unanswered write is lost", never, "first", true},
		{"an unanswered write lands", never, "second", true},
		{"a value comes from nowhere", never, "third", false},
	} {
		ops := withoutUnseenWrites([]porcupine.Operation{
			{Input: access{write: true, value: "first"}, Call: 1, Return: 2},
			{Input: access{write: true, value: "second"}, Call: 3, Return: tc.secondEnds},
			{Input: access{value: tc.read}, Call: 5, Return: 6},
		})
		if got := porcupine.CheckOperations(register, ops); got != tc.legal {
			t.Errorf("%s: linearizable is %t, want %t", tc.name, got, tc.legal)
		}
	}
}
