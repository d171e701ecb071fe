package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// outputFormat is the value of -o.
type outputFormat string

const (
	textOutput outputFormat = "text"
	jsonOutput outputFormat = "json"
)

func (f outputFormat) String() string { return string(f) }
func (outputFormat) Type() string     { return "text|json" }

func (f *outputFormat) Set(value string) error {
	if format := outputFormat(value); format == textOutput || format == jsonOutput {
		*f = format
		return nil
	}
	return errors.New("it must be text or json")
}

// asksForJSON finds -o json on a command line that could not be parsed.
func asksForJSON(args []string) bool {
	for i, arg := range args {
		switch {
		case arg == "--":
			return false
		case arg == "-ojson", arg == "-o=json", arg == "--output=json", arg == "-wjson", arg == "-w=json", arg == "--write-out=json",
			arg == "json" && i > 0 && slices.Contains([]string{"-o", "--output", "-w", "--write-out"}, args[i-1]):
			return true
		}
	}
	return false
}

// noArgs rejects a stray argument, which is most likely a target that the command
// would otherwise ignore.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments, but was given %q", cmd.Name(), args[0])
	}
	return nil
}

// someArgs wants at least one argument, and no blank one: a shell variable that is
// unset must not become a target.
func someArgs(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("%s needs %s; there is no default", cmd.Name(), what)
		}
		for _, arg := range args {
			if strings.TrimSpace(arg) == "" {
				return errors.New("an argument is empty")
			}
		}
		return nil
	}
}

// A span is the value of a flag that is a time above zero.
type span time.Duration

// spanFlag defines such a flag.
func spanFlag(f *pflag.FlagSet, d *time.Duration, name string, value time.Duration, usage string) {
	*d = value
	f.Var((*span)(d), name, usage)
}

func (s span) String() string { return time.Duration(s).String() }
func (span) Type() string     { return "duration" }

func (s *span) Set(value string) error {
	d, err := time.ParseDuration(value)
	if err != nil || d <= 0 {
		return errors.New("it must be a time above zero, such as 30s or 5m")
	}
	*s = span(d)
	return nil
}

// A tolerance is the value of --min-tolerance.
type tolerance int

// minToleranceUsage is that flag's meaning for commands that take steps.
const minToleranceUsage = "refuse a step that lowers fault tolerance below `N` voters"

func (n tolerance) String() string { return strconv.Itoa(int(n)) }
func (tolerance) Type() string     { return "int" }

func (n *tolerance) Set(value string) error {
	parsed, err := strconv.Atoi(value)
	if err != nil || parsed < 0 {
		return errors.New("it must be a number of voters, and not negative")
	}
	*n = tolerance(parsed)
	return nil
}

// rejectEmpty fails if one of these flags was given without a value. That is a
// shell variable that is unset, and the flag's default may mean something else
// altogether: another control plane, or no snapshot.
func rejectEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && strings.Trim(flag.Value.String(), "[] ") == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

// suggestFlag adds the flag that an unknown one is a part of, or that is a part of it.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || len(unknown.GetSpecifiedName()) < 3 {
		return err
	}
	bare := func(name string) string { return strings.ReplaceAll(name, "-", "") }
	var alike []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if given := bare(unknown.GetSpecifiedName()); !f.Hidden && (strings.HasPrefix(bare(f.Name), given) || strings.HasPrefix(given, bare(f.Name))) {
			alike = append(alike, "--"+f.Name)
		}
	})
	if len(alike) == 0 {
		return err
	}
	return fmt.Errorf("%w; did you mean %s?", err, strings.Join(alike, " or "))
}
