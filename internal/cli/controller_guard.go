package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// An objectName is the value of a flag that is NAMESPACE/NAME.
type objectName types.NamespacedName

func (n objectName) String() string { return strings.Trim(types.NamespacedName(n).String(), "/") }
func (objectName) Type() string     { return "string" }

func (n *objectName) Set(value string) error {
	n.Namespace, n.Name, _ = strings.Cut(value, "/")
	if len(validation.IsDNS1123Label(n.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(n.Name)) > 0 {
		return errors.New("it must be NAMESPACE/NAME")
	}
	return nil
}

// guardCommand is what a drain guard's Pod runs. The image has no other program.
func (a *app) guardCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "guard",
		Short:  "Do nothing until stopped",
		Hidden: true,
		Args:   noArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			<-ctx.Done()
			return nil
		}),
	}
}
