package upkeep_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

type record struct {
	Time                                                      time.Time
	Cluster, Command, User, Host, Action, Name, Reason, State string
}

func (s site) history(args ...string) []record {
	s.t.Helper()
	var report struct{ Result struct{ Records []record } }
	st.Run(s.t, append(s.args("history -o json"), args...)...).Want(s.t, 0).JSON(s.t, &report)
	return report.Result.Records
}

func TestHistory(t *testing.T) {
	s := start(t, sandbox.Options{Machines: sandbox.Machines(4), Flags: []string{st.SteadyLeader}})
	s.run("history").Want(t, 0, "No step has been recorded")
	// A clock that is far ahead must not make these the newest.
	for i := range 199 {
		s.put(fmt.Sprint("/quorate/history/9999-", i), fmt.Sprintf(`{"version": 1, "name": "old-%d\u001b[2J", "unknownField": 1}`, i))
	}
	s.put("/quorate/history/future", `{"version": 2}`)
	const user = "--user=admin:the-secret"
	s.must(s.Main().EnableAuth(s.ctx(), "admin", "the-secret"))

	s.run("remove cp-1 --yes "+user).Want(t, 0)
	records := s.history(user)
	want(t, "records", len(records), 199)
	wantText(t, records[0].Name, "old-2")
	moved, removed := records[197], records[198]
	want(t, "actions", []string{moved.Action, removed.Action}, []string{"move-leader", "remove"})
	want(t, "record", []string{removed.Command, removed.Name, removed.Reason, removed.State}, []string{"quorate remove", "cp-1", "it was named", "done"})
	if removed.User == "" || removed.Host == "" || time.Since(removed.Time).Abs() > st.Patience {
		t.Errorf("who and when: %+v", removed)
	}
	shown := s.run("history "+user).Want(t, 0, "it was named", "/quorate/history/future in main is not shown: it has version 2")
	stored, err := s.client().Get(s.ctx(), "/quorate/", clientv3.WithPrefix())
	s.must(err)
	if strings.Contains(fmt.Sprint(stored.Kvs), "the-secret") || strings.Contains(shown.Stdout, "\x1b") {
		t.Errorf("a password is stored, or an escape code shown: %v\n%s", stored.Kvs, shown.Stdout)
	}

	// A record that cannot be written costs the step nothing.
	alarm := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE, MemberID: uint64(s.member("cp-2").ID())}
	_, err = pb.NewMaintenanceClient(s.client().ActiveConnection()).Alarm(s.ctx(), alarm)
	s.must(err)
	s.run("remove cp-4 --yes --no-lock "+user).Want(t, 0)
	st.WantVoters(t, s.ControlPlane, "cp-2", "cp-3")
	want(t, "records", s.history(user), records)
}

func TestHistoryOfCommandsThatActOnMachines(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true, Clusters: twoClusters})
	hooks := st.Hooks(t, s.ControlPlane)
	file := st.WriteInventory(t, s.ControlPlane, sandbox.Inventory{Present: []string{"cp-1", "cp-2", "cp-3"}, Hooks: hooks})
	st.Run(t, "check", "stop", "cp-2", "-f", file, "--", "false").Want(t, 1)
	st.Run(t, "restart", "cp-2", "--yes", "--hold=1ms", "-f", file).Want(t, 0)
	st.Run(t, "replace", "cp-3", "--cluster=events", "--yes", "-f", file).Want(t, 0)

	var report struct{ Result struct{ Records []record } }
	st.Run(t, "history", "-o", "json", "-f", file).Want(t, 0).JSON(t, &report)
	var all []string
	for _, r := range report.Result.Records {
		all = append(all, strings.Join([]string{r.Cluster, r.Command, r.Action, r.State}, " "))
	}
	wantText(t, strings.Join(all, "\n"),
		"main quorate check stop stop failed\nmain quorate restart restart done\nevents quorate check stop stop failed\nevents quorate restart restart done\nevents quorate replace remove done",
		"events quorate replace promote done")
}

func TestInventory(t *testing.T) {
	for name, shared := range map[string]bool{"own addresses": false, "one address": true} {
		t.Run(name, func(t *testing.T) {
			s := start(t, sandbox.Options{SharedAddress: shared})
			file := filepath.Join(t.TempDir(), "inventory.yaml")
			st.WriteFile(t, file, s.run("inventory").Want(t, 0).Stdout)
			for _, m := range st.RunJSON(t, 0, "status", "-f", file).Clusters[0].Members {
				want(t, "machine", m.Machine, m.Name)
			}

			// A member that is down, or has never started, is not dropped by being left out.
			st.AddMachine(t, s.ControlPlane, "cp-4", "")
			_, _, err := s.Main().AddLearner(s.ctx(), "cp-4")
			s.must(err)
			s.member("cp-3").Kill()
			st.WriteFile(t, file, s.run("inventory").Want(t, 0, "# its member of main is down").Stdout)
			for _, step := range st.RunJSON(t, 0, "plan", "-f", file).Steps {
				if step.Action != "start" && step.Action != "promote" {
					t.Errorf("the plan is to %s %s", step.Action, step.Name)
				}
			}
		})
	}
}

func TestInventoryOfTwoClusters(t *testing.T) {
	s := start(t, sandbox.Options{Plain: true, Machines: sandbox.Machines(1), Clusters: twoClusters})
	given, file := st.WriteInventory(t, s.ControlPlane, sandbox.Inventory{Present: []string{"cp-1"}}), filepath.Join(t.TempDir(), "inventory.yaml")
	st.WriteFile(t, file, st.Run(t, "inventory", "-f", given).Want(t, 0, "events-{name}", "zone: a").Stdout)
	st.Run(t, "plan", "-f", file).Want(t, 0, "Nothing to do")
}
