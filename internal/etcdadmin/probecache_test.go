package etcdadmin

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A learner's answer that comes just as time runs out must not speak for it later.
func TestConclusiveResultIsNeverKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Config{})
		defer c.Close()
		var v probeCache[string]
		results := make(chan string, 1)
		results <- "healthy"
		probe := func(ctx context.Context, _ func()) (string, bool) {
			<-ctx.Done()
			select {
			case result := <-results:
				return result, true
			default:
				return "silent", false
			}
		}
		for _, want := range []string{"healthy", "silent"} {
			if got := v.run(t.Context(), c, probe); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestTimeoutIsForEachReply(t *testing.T) {
	for replies, want := range map[int]time.Duration{0: 2 * time.Second, 3: 6500 * time.Millisecond, 100: maxReplies * 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, hung := within(t.Context(), 2*time.Second, func(ctx context.Context, progress func()) (struct{}, bool) {
				for i := 0; i < replies && pause(ctx, 1500*time.Millisecond); i++ {
					progress()
				}
				<-ctx.Done()
				return struct{}{}, false
			})
			if took := time.Since(start); !hung || took != want {
				t.Errorf("after %d replies it ended in %s (hung: %t), want %s", replies, took, hung, want)
			}
		})
	}
}

func TestNewLeaderIsGivenAQuietSpell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := witness{first: time.Now()}
		q := membership.Inquiry{Since: time.Now(), Silent: []membership.MemberID{2, 3}, Unstarted: []membership.MemberID{3}}
		if unheard, wait := w.sort(q, time.Now()); !slices.Equal(unheard, q.Unstarted) || wait != quietSpell {
			t.Errorf("at the first reading, %v are unheard and the wait is %s", unheard, wait)
		}
		time.Sleep(quietSpell)
		if unheard, wait := w.sort(q, time.Now()); !slices.Equal(unheard, q.Silent) || wait != 0 {
			t.Errorf("after the spell, %v are unheard and the wait is %s", unheard, wait)
		}
	})
}
