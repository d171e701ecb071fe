package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// A service is a systemd service, by its full name.
type service string

// systemctl returns what the command printed.
func systemctl(ctx context.Context, args ...string) (string, error) {
	return output(exec.CommandContext(ctx, "systemctl", append([]string{"--no-ask-password"}, args...)...))
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		err = fmt.Errorf("%s: %s", strings.Join(cmd.Args, " "), cmp.Or(lastWords(string(exit.Stderr)), exit.Error()))
	}
	return string(out), err
}

// serviceState is what systemctl show says.
type serviceState struct {
	load, active, sub string
	// disabled is set if it could start at boot, and does not.
	disabled bool
	// busy is set while systemd has a job for it.
	busy, needsReload bool
	pid               int
}

func (s service) state(ctx context.Context) (serviceState, error) {
	out, err := systemctl(ctx, "show", "--property=LoadState,ActiveState,SubState,UnitFileState,Job,MainPID,NeedDaemonReload", "--", string(s))
	values := map[string]string{}
	for line := range strings.Lines(out) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[name] = value
	}
	if err == nil && values["ActiveState"] == "" {
		err = fmt.Errorf("systemctl does not tell the state of %s. Is systemd running?", s)
	}
	pid, _ := strconv.Atoi(values["MainPID"]) // zero means none
	return serviceState{
		load: values["LoadState"], active: values["ActiveState"], sub: values["SubState"], pid: pid, disabled: values["UnitFileState"] == "disabled",
		busy: values["Job"] != "" && values["Job"] != "0", needsReload: values["NeedDaemonReload"] == "yes",
	}, err
}

func (s serviceState) idle() bool { return !s.busy && (s.active == "inactive" || s.active == "failed") }

func (s service) check(ctx context.Context) error {
	state, err := s.state(ctx)
	if err == nil && state.load != "loaded" {
		err = fmt.Errorf("systemd cannot start %s, which is %s", s, state.load)
	}
	return err
}

func (s service) idle(ctx context.Context) (bool, error) {
	state, err := s.state(ctx)
	return err == nil && state.idle(), err
}

func (s service) stop(ctx context.Context) error {
	_, err := systemctl(ctx, "stop", "--", string(s))
	return err
}

// start does not wait for the job, which for Type=notify ends only once there is quorum.
func (s service) start(ctx context.Context) error {
	state, err := s.state(ctx)
	// systemd does not always notice a new drop-in, and starts what it has loaded.
	if err == nil && (state.needsReload || state.idle() && s.hasDropIn()) {
		_, err = systemctl(ctx, "daemon-reload")
	}
	if err == nil && state.active == "failed" { // it may have used up its starts
		_, err = systemctl(ctx, "reset-failed", "--", string(s))
	}
	if err == nil {
		_, err = systemctl(ctx, "start", "--no-block", "--", string(s))
	}
	if err != nil {
		return err
	}
	return await(ctx, "systemd has yet to start "+string(s), func() (bool, error) {
		state, err := s.state(ctx)
		if err == nil && state.idle() {
			err = fmt.Errorf("%s ended as soon as it was started. See `journalctl -u %[1]s` there", s)
		}
		return state.active == "active" || state.active == "activating" && (state.pid != 0 || state.sub == "auto-restart"), err
	})
}

func (s service) enable(ctx context.Context) error {
	state, err := s.state(ctx)
	if err == nil && state.disabled {
		_, err = systemctl(ctx, "enable", "--", string(s))
	}
	return err
}

// dropIn takes the variables that have no other file. Its name puts it last.
func (s service) dropIn() string { return layout.LocalUnitDir + "/" + string(s) + ".d/zz-quorate.conf" }

func (s service) hasDropIn() bool { return layout.Root("").Has(s.dropIn()) }

// A unit is a service that runs nothing but etcd.
type unit struct {
	service
	etcd layout.EtcdService
	// shared are the files that another etcd of this machine reads too.
	shared []string
}

func findUnits(root layout.Root) (found []*instance, unread error) {
	services, unread := root.EtcdUnits()
	for i, s := range services {
		u := unit{service: service(s.Unit.Name + ".service"), etcd: s}
		for _, other := range slices.Concat(services[:i], services[i+1:]) {
			u.shared = slices.Concat(u.shared, other.Unit.EnvironmentFiles, []string{other.Unit.CommandFile})
		}
		e := &instance{supervisor: u, kind: membership.SystemdUnit, unit: string(u.service), settings: s.Settings, flags: s.Flags, dataDir: root.Path(s.DataDir())}
		if dir := s.Absolute(s.Settings["wal-dir"]); dir != "" {
			e.walDir = root.Path(dir)
		}
		if s.Unit.User != "root" {
			e.user = s.Unit.User
		}
		found = append(found, e)
	}
	return found, unread
}

// check also compares the running etcd with its files. If those have come to name
// another directory, a restart would leave the member without its data.
func (u unit) check(ctx context.Context) error {
	state, err := u.state(ctx)
	if err = cmp.Or(err, u.service.check(ctx)); err != nil {
		return err
	}
	for _, p := range u.etcd.Root.Processes("etcd") {
		if p.PID != state.pid {
			continue
		}
		// A process may end at any point.
		if running, err := u.etcd.Root.ProcessSettings(p); err == nil && len(running) > 0 && path.Clean(running.DataDir()) != path.Clean(u.etcd.Settings.DataDir()) {
			return fmt.Errorf("%s runs on the data directory %s, but its settings now say %s. Make them agree", u.service, running.DataDir(), u.etcd.Settings.DataDir())
		}
	}
	return nil
}
