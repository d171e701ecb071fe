package host

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var (
	// countRequest reads at most so many bytes of its file.
	countRequest = newUpload("test-count", func(_ context.Context, _ *instance, most int64, file io.Reader) (int64, error) {
		return io.Copy(io.Discard, io.LimitReader(file, most))
	})
	// holdRequest makes a file, and lasts as long as its connection.
	holdRequest = newRequest("test-hold", func(ctx context.Context, _ *instance, mark string) (nothing, error) {
		err := os.WriteFile(mark, nil, 0o600)
		<-ctx.Done()
		return nothing{}, errors.Join(err, context.Cause(ctx))
	})
)

// wire is the client's end of an agent in this process.
type wire struct {
	t     *testing.T
	in    *os.File
	lines *bufio.Reader
	ended chan error
}

func startAgent(t *testing.T, root layout.Root, maxSilence time.Duration) wire {
	t.Helper()
	stdin, in, err := os.Pipe()
	st.Check(t, err)
	out, stdout, err := os.Pipe()
	st.Check(t, err)
	t.Cleanup(func() { _ = errors.Join(in.Close(), stdin.Close(), out.Close(), stdout.Close()) })
	w := wire{t, in, bufio.NewReader(out), make(chan error, 1)}
	go func() { w.ended <- serve(t.Context(), root, stdin, stdout, maxSilence) }()
	_, err = (&connection{lines: w.lines}).expect(greeting)
	st.Check(t, err)
	return w
}

func (w wire) send(name string, argument any, size int64, file string) {
	arguments, err := json.Marshal(argument)
	st.Check(w.t, err)
	line, err := json.Marshal(call{name, cp1, arguments, size})
	st.Check(w.t, err)
	_, err = w.in.WriteString("\n" + string(line) + "\n" + file)
	st.Check(w.t, err)
}

func (w wire) receive() (answer reply) {
	line, err := w.lines.ReadBytes('\n')
	st.Check(w.t, errors.Join(err, json.Unmarshal(line, &answer)))
	return answer
}

func TestFilesTravelBetweenCalls(t *testing.T) {
	t.Parallel()
	w, file := startAgent(t, kubeletHost(t, files{manifest: plainPod}), time.Hour), strings.Repeat("{\n", 1<<20)
	for most, want := range map[int64]string{3: "3", 1 << 30: "2097152"} {
		w.send(countRequest.name, most, int64(len(file)), file)
		if answer := w.receive(); string(answer.Result) != want {
			t.Errorf("got %s, %v, want %s", answer.Result, answer.Error, want)
		}
	}
	w.send(countRequest.name, 1<<30, int64(len(file))+1, file)
	st.Check(t, w.in.Close())
	if answer := w.receive(); answer.Error == nil {
		t.Errorf("a file that was cut short passed as %s bytes", answer.Result)
	}
}

func TestErrorsKeepTheirKind(t *testing.T) {
	t.Parallel()
	w := startAgent(t, kubeletHost(t, files{}), time.Hour)
	w.send(describeRequest.name, nothing{}, 0, "")
	if err := w.receive().Error; !errors.Is(err, ErrNoEtcd) || errors.Is(err, ErrNoSSH) {
		t.Errorf("got %v", err)
	}
}

func TestCutCallEndsBeforeTheNextBegins(t *testing.T) {
	t.Parallel()
	root := kubeletHost(t, files{manifest: plainPod})
	first := startAgent(t, root, time.Hour)
	first.send(holdRequest.name, root.Path("/held"), 0, "")
	st.Eventually(t, "the first call", func() error { _, err := os.Stat(root.Path("/held")); return err })

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := call{Request: stopRequest.name, Target: cp1, Arguments: []byte("{}")}.run(brief, root, nil)
	if wantError(t, err, "another quorate still holds"); !root.Has(manifest) {
		t.Error("the second call went ahead")
	}

	second := startAgent(t, root, time.Hour)
	second.send(stopRequest.name, nothing{}, 0, "")
	st.Check(t, first.in.Close())
	if answer := second.receive(); answer.Error != nil || <-first.ended != nil || root.Has(manifest) {
		t.Errorf("after the cut: %v", answer.Error)
	}
}

func TestAgentGivesUpOnSilence(t *testing.T) {
	t.Parallel()
	root := kubeletHost(t, files{manifest: plainPod})
	w := startAgent(t, root, 200*time.Millisecond)
	w.send(holdRequest.name, root.Path("/held"), 0, "")
	wantError(t, <-w.ended, "no word from quorate")
}
