package quorate_test

import (
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate"
)

func TestNewNamesWhatIsWrong(t *testing.T) {
	for words, spoil := range map[string]func(*quorate.Config){
		"Config.Clusters is empty":             func(c *quorate.Config) { c.Clusters = nil },
		"MinTolerance is negative":             func(c *quorate.Config) { c.MinTolerance = -1 },
		"ProbeTimeout is negative":             func(c *quorate.Config) { c.ProbeTimeout = -1 },
		"Clusters[0]: it has no Endpoints":     func(c *quorate.Config) { c.Clusters[0].Endpoints = nil },
		`Clusters[0]: "" is not a name`:        func(c *quorate.Config) { c.Clusters[0].Name = "" },
		`Clusters[1]: the name "main" is used`: func(c *quorate.Config) { c.Clusters = append(c.Clusters, c.Clusters[0]) },
		"User and Password go together":        func(c *quorate.Config) { c.Clusters[0].Password = "secret" },
		"needs a port":                         func(c *quorate.Config) { c.Clusters[0].Endpoints[0] = "https://127.0.0.1" },
		"use Cluster.User":                     func(c *quorate.Config) { c.Clusters[0].Endpoints[0] = "https://root:secret@127.0.0.1:1" },
		`Machines[1]: the name "CP-1" is used`: func(c *quorate.Config) { c.Machines = append(c.Machines, quorate.Machine{Name: "CP-1"}) },
		"it has no Address":                    func(c *quorate.Config) { c.Machines[0].Address = "" },
		"give no scheme or port":               func(c *quorate.Config) { c.Machines[0].Address = "127.0.0.1:1" },
	} {
		config := quorate.Config{
			Clusters: []quorate.Cluster{{Name: "main", Endpoints: []string{"https://127.0.0.1:1"}}},
			Machines: []quorate.Machine{{Name: "cp-1", Address: "127.0.0.1"}},
		}
		spoil(&config)
		if _, err := quorate.New(config); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
