package cli

import "github.com/spf13/cobra"

// Commands are listed in the order in which they are wanted.
func init() { cobra.EnableCommandSorting = false }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "quorate",
		Short: "Make etcd's members match a control plane's machines, without losing quorum",
		Long: `quorate makes the etcd members of a Kubernetes control plane match its machines,
without losing quorum. It removes dead members, adds new ones, and refuses unsafe
changes. Start with status, which changes nothing.

Exit codes: 0 ok, 1 error, 2 needs attention, 3 refused as unsafe, 4 quorum is
lost, 5 timed out or interrupted (run the command again to continue).`,
		Example: `  quorate demo
  quorate status
  quorate apply -f inventory.yaml`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if a.asKubectlPlugin() {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl quorate"}
	}
	root.SetHelpTemplate(helpTemplate)
	root.SetFlagErrorFunc(suggestFlag)
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	// cobra's own --version knows nothing of -o json.
	asksVersion := root.Flags().Bool("version", false, "print the version")
	root.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case !*asksVersion:
			return cmd.Help()
		case a.output == jsonOutput:
			return a.run(a.version)(cmd, args)
		}
		cmd.Println(cmd.DisplayName(), "version", readBuildInfo().Version)
		return nil
	}
	root.PersistentFlags().VarP(&a.output, "output", "o", "output format; json prints one document, even after an error")
	// No command can have another -w: "status -w json" is what an etcd operator types.
	root.PersistentFlags().VarP((*writeOut)(&a.output), "write-out", "w", "etcdctl's name for --output [$ETCDCTL_WRITE_OUT]")
	completeFlag(root, "output", string(textOutput), string(jsonOutput))

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Look without changing anything",
		a.statusCommand(),
		a.planCommand(),
		a.checkCommand(),
		a.waitCommand(),
		a.historyCommand(),
		a.inventoryCommand(),
	)
	group("Change membership",
		a.applyCommand(),
		a.removeCommand(),
		a.leaveCommand(),
		a.joinCommand(),
		a.replaceCommand(),
		a.controllerCommand(),
	)
	group("Keep etcd healthy",
		a.restartCommand(),
		a.defragCommand(),
		a.reserveCommand(),
		a.releaseCommand(),
	)
	group("Back up, and recover from lost quorum",
		a.backupCommand(),
		a.rebuildCommand(),
		a.snapshotCommand(),
		a.inspectCommand(),
		a.recoverCommand(),
	)
	root.AddCommand(a.demoCommand(), a.versionCommand(), a.hostAgentCommand())
	return root
}
