package compat

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands lists a command and those below it, with their flags.
func Commands(cmd *cobra.Command) []string {
	lines := []string{"command " + cmd.CommandPath()}
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			name := fmt.Sprintf("flag %s --%s", cmd.CommandPath(), f.Name)
			for kind := range strings.SplitSeq(f.Value.Type(), "|") { // a choice may gain values
				lines = append(lines, fmt.Sprintf("%s %s, default %q", name, kind, f.DefValue))
			}
			if f.Shorthand != "" {
				lines = append(lines, name+" is -"+f.Shorthand)
			}
		})
	}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			lines = append(lines, Commands(sub)...)
		}
	}
	return lines
}

var (
	metric = regexp.MustCompile(`^quorate_\w+$`)
	// kubernetesKey matches quorate's labels and annotations, and no apiVersion.
	kubernetesKey = regexp.MustCompile(`^(quorate/[a-z-]+|[a-z0-9.-]+\.io/quorate)$`)
)

// Metrics lists each metric that is made by a call with its name, its help and its labels.
func (s Source) Metrics() (lines []string) {
	for _, p := range s {
		for e := range p.info.Types {
			if call, ok := e.(*ast.CallExpr); ok && len(call.Args) >= 2 && metric.MatchString(p.text(call.Args[0])) {
				name := "metric " + p.text(call.Args[0])
				lines = append(lines, name)
				for _, label := range call.Args[2:] {
					lines = append(lines, name+" label "+p.text(label))
				}
			}
		}
	}
	return lines
}

// Annotations lists the labels and annotations that the packages export as constants.
func (s Source) Annotations() (lines []string) {
	for _, p := range s {
		for _, name := range p.Scope().Names() {
			c, ok := p.Scope().Lookup(name).(*types.Const)
			if ok && c.Exported() && c.Val().Kind() == constant.String && kubernetesKey.MatchString(constant.StringVal(c.Val())) {
				lines = append(lines, "annotation "+constant.StringVal(c.Val()))
			}
		}
	}
	return lines
}

// Values lists the keys of a chart's values, after a prefix.
func Values(prefix string, values map[string]any) (lines []string) {
	for key, value := range values {
		inner, _ := value.(map[string]any)
		lines = append(append(lines, prefix+key), Values(prefix+key+".", inner)...)
	}
	return lines
}
