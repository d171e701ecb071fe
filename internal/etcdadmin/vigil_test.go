package etcdadmin

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// A learner's answer that comes just as time runs out must not speak for it later.
func TestConclusiveResultIsNeverKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Config{})
		defer c.Close()
		var v vigil[string]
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
