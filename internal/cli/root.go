package cli

import "github.com/spf13/cobra"

// Commands are listed in the order in which they are wanted.
func init() { cobra.EnableCommandSorting = false }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "quorate",
		Short: "Keep etcd membership in step with a control plane's machines, without losing quorum",
		Long: `quorate keeps a Kubernetes control plane's etcd membership in step with its
machines, and never spends quorum doing it. Start with status, which changes
nothing.

Exit codes: 0 ok, 1 error, 2 attention, 3 refused as unsafe, 4 quorum is lost,
5 timed out or interrupted (running the command again goes on).`,
		Example: `  quorate demo
  quorate status
  quorate apply -f inventory.yaml`,
		Version:       readBuildInfo().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if a.asKubectlPlugin() {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl quorate"}
	}
	root.SetHelpFunc(a.help)
	root.SetFlagErrorFunc(suggestFlag)
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.Flags().Bool("version", false, "print the version")
	root.PersistentFlags().VarP(&a.output, "output", "o", "what to print; json is one document, whatever the outcome")
	completeFlag(root, "output", string(textOutput), string(jsonOutput))

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Look",
		a.statusCommand(),
		a.planCommand(),
		a.checkCommand(),
	)
	group("Change membership",
		a.applyCommand(),
		a.removeCommand(),
		a.leaveCommand(),
		a.joinCommand(),
		a.controllerCommand(),
	)
	group("Recover from lost quorum",
		a.snapshotCommand(),
		a.inspectCommand(),
		a.recoverCommand(),
	)
	root.AddCommand(a.demoCommand(), a.versionCommand())
	return root
}
