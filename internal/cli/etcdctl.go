package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/quorate-etcd/quorate/internal/controlplane"
	"github.com/quorate-etcd/quorate/internal/render"
)

// habits are those of etcdctl's flags that are not a [controlplane.Connection] as they stand.
type habits struct {
	discovery                   controlplane.Discovery
	skipVerify, allowPlain      bool
	dialTimeout, commandTimeout time.Duration
}

func (h *habits) define(f *pflag.FlagSet) {
	f.StringVarP(&h.discovery.Domain, "discovery-srv", "d", "", "take the endpoints from the SRV records of this `DOMAIN` [$ETCDCTL_DISCOVERY_SRV]")
	f.StringVar(&h.discovery.Service, "discovery-srv-name", "", "the `SUFFIX` of those records' service name [$ETCDCTL_DISCOVERY_SRV_NAME]")
	f.BoolVar(&h.discovery.Insecure, "insecure-discovery", true, "accept SRV records without TLS; if false, certificates must name the domain [$ETCDCTL_INSECURE_DISCOVERY]")
	f.BoolVar(&h.allowPlain, "insecure-transport", true, "if false, an endpoint without a scheme uses TLS even without --cacert [$ETCDCTL_INSECURE_TRANSPORT]")
	f.BoolVar(&h.skipVerify, "insecure-skip-tls-verify", false, "do not check etcd's certificates [$ETCDCTL_INSECURE_SKIP_TLS_VERIFY]")
	f.Var((*span)(&h.dialTimeout), "dial-timeout", "etcdctl's name for --probe-timeout; the longest one given counts [$ETCDCTL_DIAL_TIMEOUT]")
	f.Var((*span)(&h.commandTimeout), "command-timeout", "another, like --dial-timeout [$ETCDCTL_COMMAND_TIMEOUT]")
	f.Lookup("dial-timeout").DefValue, f.Lookup("command-timeout").DefValue = "", ""
}

// etcdctlFlags are the connection flags that quorate shares with etcdctl.
var etcdctlFlags = []string{
	"endpoints", "cacert", "cert", "key", "user", "password", "discovery-srv", "discovery-srv-name",
	"insecure-discovery", "insecure-transport", "insecure-skip-tls-verify", "dial-timeout", "command-timeout",
}

// variableOf is the variable that etcdctl reads for one of its flags.
func variableOf(flag string) string {
	return "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// unhonoured are the other flags, of etcdctl and of its version 2, that change how
// it connects, with what to do instead.
var unhonoured = []struct{ flag, instead string }{
	{"auth-jwt-token", "Log in with ETCDCTL_USER or a client certificate"},
	{"keepalive-time", "It checks its connections in every round"},
	{"keepalive-timeout", "It checks its connections in every round"},
	{"max-request-bytes", "Its requests are small"},
	{"max-recv-bytes", "The replies that it asks for are small"},
	{"endpoint", "Set ETCDCTL_ENDPOINTS"},
	{"peers", "Set ETCDCTL_ENDPOINTS"},
	{"ca-file", "Set ETCDCTL_CACERT"},
	{"cert-file", "Set ETCDCTL_CERT"},
	{"key-file", "Set ETCDCTL_KEY"},
	{"username", "Set ETCDCTL_USER"},
	{"timeout", "Set ETCDCTL_DIAL_TIMEOUT"},
	{"total-timeout", "Pass --timeout"},
	{"no-sync", "It always asks every member"},
}

// readVariables gives each habit that has no flag the value of its variable.
func (t *target) readVariables() error {
	h := &t.habits
	for flag, value := range map[string]*bool{"insecure-discovery": &h.discovery.Insecure, "insecure-transport": &h.allowPlain, "insecure-skip-tls-verify": &h.skipVerify} {
		if text := t.Getenv(variableOf(flag)); text != "" && !t.where.Changed(flag) {
			var err error
			if *value, err = strconv.ParseBool(text); err != nil {
				return fmt.Errorf("%s is %q: it must be true or false", variableOf(flag), text)
			}
		}
	}
	if !t.where.Changed("discovery-srv") && !t.where.Changed("endpoints") {
		h.discovery.Domain = t.Getenv("ETCDCTL_DISCOVERY_SRV")
	}
	if !t.where.Changed("discovery-srv-name") {
		h.discovery.Service = t.Getenv("ETCDCTL_DISCOVERY_SRV_NAME")
	}
	switch {
	case t.where.Changed("discovery-srv") && t.where.Changed("endpoints"):
		return errors.New("give --endpoints or --discovery-srv, not both")
	case t.where.Changed("discovery-srv-name") && h.discovery.Domain == "":
		return errors.New("--discovery-srv-name needs --discovery-srv")
	}
	return t.settleProbeTimeout()
}

// settleProbeTimeout takes the longest of the flags that were given, or else of the
// variables. quorate has one wait for a connection and for each reply, and one that
// is too short would make a slow member look silent.
func (t *target) settleProbeTimeout() error {
	longest := max(t.habits.dialTimeout, t.habits.commandTimeout)
	if t.where.Changed("probe-timeout") {
		longest = max(longest, t.probeTimeout)
	}
	if longest == 0 {
		// Behind a slow link every command needs these, pasted remedies too.
		for _, name := range []string{"QUORATE_PROBE_TIMEOUT", "ETCDCTL_DIAL_TIMEOUT", "ETCDCTL_COMMAND_TIMEOUT"} {
			var wait span
			if text := t.Getenv(name); text != "" {
				if err := wait.Set(text); err != nil {
					return fmt.Errorf("%s is %q: %w", name, text, err)
				}
			}
			longest = max(longest, time.Duration(wait))
		}
	}
	if longest > 0 {
		t.probeTimeout = longest
	}
	return nil
}

// nameUnhonoured says which of etcdctl's variables are set and will have no effect.
func (t *target) nameUnhonoured() {
	for _, u := range unhonoured {
		t.nameUnused(u.instead, u.flag)
	}
	if t.platform.Platform.ManagesClusters() {
		t.nameUnused("Addresses come from Machines, and credentials from Secrets", addressingFlags()...)
	}
}

// addressingFlags are the flags of etcdctl that say where etcd is and who asks.
func addressingFlags() []string {
	return slices.DeleteFunc(slices.Clone(etcdctlFlags), func(flag string) bool { return strings.HasSuffix(flag, "-timeout") })
}

func (t *target) nameUnused(why string, flags ...string) {
	for _, flag := range flags {
		if name := variableOf(flag); t.Getenv(name) != "" {
			t.caution(fmt.Sprintf("%s is set, but quorate does not use it. %s.", name, why))
		}
	}
}

// caution is a note on standard error, which leaves a command's result as it is.
func (t *target) caution(text string) {
	if !t.quiet && !slices.Contains(t.report.Notes, text) {
		t.report.Notes = append(t.report.Notes, text)
		t.log.Text(0, render.Warn, "Warning: "+text)
	}
}

// writeOut is the value of -w, which is etcdctl's -o.
type writeOut outputFormat

func (writeOut) String() string { return "" }
func (writeOut) Type() string   { return "simple|table|json" }

func (w *writeOut) Set(value string) error {
	switch value {
	case "json":
		*w = writeOut(jsonOutput)
	case "simple", "table":
		*w = writeOut(textOutput)
	default:
		return errors.New("it must be simple, table or json")
	}
	return nil
}
