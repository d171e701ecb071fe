package cli

import (
	"fmt"
	"strings"
)

// guesses maps the commands of etcdctl, etcdutl and habit to quorate's own.
var guesses = map[string]string{
	"restore":        "recover --snapshot FILE --out DIR",
	"backups":        "backup list STORE",
	"save":           "snapshot FILE",
	"health":         "status",
	"endpoint":       "status",
	"alarm list":     "status",
	"list":           "status",
	"members":        "status",
	"member":         "status",
	"member remove":  "remove MEMBER",
	"member delete":  "remove MEMBER",
	"delete":         "remove MEMBER",
	"rm":             "remove MEMBER",
	"member add":     "join --name NAME --address ADDRESS",
	"member promote": "join --name NAME --address ADDRESS",
	"add":            "join --name NAME --address ADDRESS",
	"promote":        "join --name NAME --address ADDRESS",
	"repair":         "apply",
	"fix":            "apply",
	"diff":           "plan",
	"cluster-health": "status",
}

// suggestCommand adds the right command to cobra's error for a guessed one.
func (a *app) suggestCommand(err error, args []string) error {
	for i, word := range args {
		unknown := fmt.Sprintf("unknown command %q", word)
		if !strings.HasPrefix(err.Error(), unknown) {
			continue
		}
		for _, words := range [][]string{args[i:min(i+2, len(args))], {word}} {
			if instead, ok := guesses[strings.Join(words, " ")]; ok {
				return fmt.Errorf("%s. Use this instead:\n%s %s", unknown, a.program(), instead)
			}
		}
	}
	return err
}
