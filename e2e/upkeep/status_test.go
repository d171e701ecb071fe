package upkeep_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// status is what these tests read of status -o json.
type status struct {
	Clusters []struct {
		Members []struct {
			Name                             string
			DBSize, DBSizeInUse, DBSizeQuota int64
		}
		Certificates []struct {
			Use                 string
			NotBefore, NotAfter time.Time
		}
	}
}

func (s site) status(code int) (report status) {
	s.t.Helper()
	s.run("status -o json").Want(s.t, code).JSON(s.t, &report)
	return report
}

// scrape reads the output of status -o prometheus as node_exporter does, and returns
// each metric's values.
func scrape(t *testing.T, result st.Result) map[string][]float64 {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(result.Stdout))
	st.Check(t, err)
	problems, err := promlint.New(strings.NewReader(result.Stdout)).Lint()
	st.Check(t, err)
	want(t, "promlint's problems", problems, nil)
	values := map[string][]float64{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			values[name] = append(values[name], metric.GetGauge().GetValue())
		}
	}
	return values
}

func TestStatusForPrograms(t *testing.T) {
	s := start(t, sandbox.Options{})
	cluster := s.status(0).Clusters[0]
	for _, m := range cluster.Members {
		if m.DBSizeInUse <= 0 || m.DBSizeInUse > m.DBSize || m.DBSizeQuota != 2<<30 {
			t.Errorf("sizes: %+v", m)
		}
	}
	var uses []string
	for _, cert := range cluster.Certificates {
		if uses = append(uses, cert.Use); time.Until(cert.NotBefore) > 0 || time.Until(cert.NotAfter) < 0 {
			t.Errorf("dates: %+v", cert)
		}
	}
	want(t, "certificates", slices.Sorted(slices.Values(uses)), strings.Fields("ca client peer peer peer server server server"))
	s.run("status").Want(t, 0, "IN USE", "0% of its quota of 2.1 GB")

	metrics := scrape(t, s.run("-o prometheus status").Want(t, 0))
	want(t, "tolerance", metrics["quorate_fault_tolerance"], []float64{1})
	want(t, "quotas", metrics["quorate_db_quota_bytes"], []float64{2 << 30, 2 << 30, 2 << 30})
	want(t, "expiries", len(metrics["quorate_certificate_expiry_timestamp_seconds"]), 4)

	args := s.args("status -o prometheus")
	s.Kill("cp-2", "cp-3")
	metrics = scrape(t, st.Run(t, append(args, "--probe-timeout=5s")...).Want(t, 4))
	want(t, "quorum", metrics["quorate_quorum"], []float64{0})
	want(t, "tolerance", metrics["quorate_fault_tolerance"], nil)

	s.Kill("cp-1")
	want(t, "readable", scrape(t, st.Run(t, args...).Want(t, 1))["quorate_readable"], []float64{0})
	want(t, "readable", scrape(t, st.Run(t, "status", "-o", "prometheus", "-f", "missing.yaml").Want(t, 1))["quorate_readable"], []float64{0})
}

// A terminal keeps all that a program writes to it.
type terminal struct {
	*os.File
	mu     sync.Mutex
	output string
	closed chan struct{}
}

func (term *terminal) listen() {
	defer close(term.closed)
	for buf := make([]byte, 4096); ; {
		n, err := term.Read(buf)
		if err != nil {
			return
		}
		term.mu.Lock()
		term.output += string(buf[:n])
		term.mu.Unlock()
	}
}

// await waits for a whole picture that satisfies ok, and returns its lines.
func (term *terminal) await(t *testing.T, what string, ok func(picture string) bool) (lines []string) {
	t.Helper()
	st.Eventually(t, what, func() error {
		term.mu.Lock()
		defer term.mu.Unlock()
		pictures := strings.Split(term.output, ansi.EraseScreenBelow)
		if len(pictures) < 2 {
			return errors.New("nothing is drawn: " + term.output)
		}
		last := pictures[len(pictures)-2]
		if lines = strings.Split(ansi.Strip(last), "\r\n"); !strings.Contains(last, ansi.CursorHomePosition) || !ok(strings.Join(lines, "\n")) {
			return fmt.Errorf("the screen has %q", last)
		}
		return nil
	})
	return lines
}

func has(phrase string) func(string) bool {
	return func(text string) bool { return strings.Contains(text, phrase) }
}

func TestWatch(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true})
	piped := st.Spawn(t, st.Command(t, s.args("status --watch --interval=100ms")...))
	cmd := st.Command(t, s.args("status --watch --interval=100ms")...)
	cmd.Env = append(cmd.Env, "TERM=xterm")
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 40})
	s.must(err)
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), file.Close() })
	term := &terminal{File: file, closed: make(chan struct{})}
	go term.listen()

	term.await(t, "a healthy cluster", has("3 of 3 voters healthy"))
	s.member("cp-3").Kill()
	term.await(t, "the dead member", has("dead-member"))
	piped.WaitForStdout("dead-member")

	s.must(pty.Setsize(file, &pty.Winsize{Cols: 50, Rows: 10}))
	lines := term.await(t, "a small screen", has("more lines do not fit"))
	if len(lines) > 10 || slices.ContainsFunc(lines, func(line string) bool { return ansi.StringWidth(line) > 50 }) {
		t.Errorf("this does not fit 50 by 10:\n%s", strings.Join(lines, "\n"))
	}
	s.must(pty.Setsize(file, &pty.Winsize{Cols: 120, Rows: 40}))
	s.must(s.member("cp-3").Start())
	term.await(t, "its return", has("3 of 3 voters healthy"))

	_, err = file.WriteString("\x03")
	s.must(err)
	s.must(cmd.Wait())
	<-term.closed
	_, left, _ := strings.Cut(term.output, ansi.ResetModeAltScreenSaveCursor)
	wantText(t, left, "3 of 3 voters healthy")
	if strings.Contains(piped.Output(), "\x1b") {
		t.Errorf("escape codes in a pipe: %q", piped.Output())
	}
}

func TestWait(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true})
	s.run("wait").Want(t, 0, "cp-1, cp-2, cp-3")
	s.run("wait cp-9").Want(t, 1).WantStderr(t, `no member or machine is called "cp-9"`)

	args := s.args("wait")
	s.member("cp-3").Kill()
	s.run("wait cp-2").Want(t, 0)
	s.run("wait --timeout=3s").Want(t, 5).WantStderr(t, "timed out after 3s while waiting for")

	// It outlasts a time in which nobody answers.
	s.Kill("cp-1", "cp-2")
	waiter := st.Spawn(t, st.Command(t, append(args, "cp-3")...))
	waiter.WaitForStderr("cannot read the members")
	s.must(errors.Join(s.member("cp-1").Start(), s.member("cp-2").Start()))
	waiter.WaitForStderr("waiting for cp-3 in main")
	s.must(s.member("cp-3").Start())
	waiter.Wait().Want(t, 0, "Healthy and caught up: cp-3")
}
