package quickstart

import (
	"os"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func gcPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Left in force, the setting would let the controller's heap grow fivefold.
func TestOnlyTheFirstCollectionIsPutOff(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		t.Skip("GOGC is set, and has the last word")
	}
	if atStart != firstPercent {
		t.Errorf("the process began with GOGC=%d, want %d", atStart, firstPercent)
	}
	for deadline := time.Now().Add(time.Minute); gcPercent() != 100; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("after many collections GOGC=%d, want 100", gcPercent())
		}
	}
}

var atStart uint64

func TestMain(m *testing.M) {
	atStart = gcPercent()
	os.Exit(m.Run())
}
