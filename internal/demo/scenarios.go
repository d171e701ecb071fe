package demo

import (
	"fmt"

	"github.com/quorate-etcd/quorate/internal/sandbox"
)

// The exit codes that the scripts expect.
const (
	ok        = 0
	attention = 2
	refused   = 3
	noQuorum  = 4
)

// Scenarios returns every scenario, in the order in which to play them.
func Scenarios() []Scenario {
	two := []sandbox.ClusterSpec{{Name: "main"}, {Name: "events", MemberName: "events-{name}"}}
	return []Scenario{
		{"stale-members", "two of five machines were deleted, and their members stayed", 5, two, staleMembers},
		{"remediation", "a dead machine's member blocks its own replacement", 3, nil, remediation},
		{"lost-disk", "a machine loses its disk, and gets a fresh member", 3, nil, lostDisk},
		{"last-member", "the only member is asked to leave", 1, nil, lastMember},
		{"shrink-to-one", "three machines become one, and the leader must leave", 3, nil, shrinkToOne},
		{"zone-move", "five members in five zones move into three, under load", 5, two, zoneMove},
		{"lost-quorum", "two of three machines have lost their disks", 3, nil, lostQuorum},
		{"recover", "two of three machines were deleted, and quorum is lost", 3, nil, recoverQuorum},
	}
}

func staleMembers(s *stage) {
	s.startWriting()
	s.say("cp-4 and cp-5 are deleted. Everything still works, so nobody notices that etcd still counts them.")
	s.plane.Kill("cp-4", "cp-5")
	s.awaitLeaders()
	file := s.inventory([]string{"cp-1", "cp-2", "cp-3"}, nil)
	s.run(attention, "status", "-f", file)
	s.say("The next routine restart would cause an outage.")
	s.run(refused, "check", "stop", "cp-3", "-f", file)
	s.say("The repair:")
	s.run(ok, "apply", "--yes", "-f", file)
	s.checkVoters("cp-1", "cp-2", "cp-3")
	s.say("Now cp-3 can go down.")
	s.run(ok, "check", "stop", "cp-3", "-f", file)
	s.plane.Kill("cp-3")
	s.checkWrites()
}

func remediation(s *stage) {
	s.startWriting()
	s.say("cp-3 dies, and cp-4 is created to replace it. etcd refuses a new member while cp-3 is listed.")
	s.plane.Kill("cp-3")
	s.awaitLeaders()
	s.addMachine("cp-4", "c")
	file := s.inventory([]string{"cp-1", "cp-2", "cp-4"}, nil)
	s.run(attention, "status", "-f", file)
	s.say("quorate removes the dead member first. Then it adds the new one.")
	s.run(ok, "apply", "--yes", "-f", file)
	s.checkVoters("cp-1", "cp-2", "cp-4")
	s.checkWrites()
}

func lostDisk(s *stage) {
	s.startWriting()
	s.say("The disk of cp-3 fails, and is replaced by an empty one.")
	s.do(s.plane.Main().Member("cp-3").Wipe)
	s.awaitLeaders()
	file := s.inventory([]string{"cp-1", "cp-2", "cp-3"}, nil)
	s.run(attention, "status", "-f", file)
	s.say("etcd must not start empty under its old ID. It would forget the writes that it has acknowledged.")
	s.run(refused, "restart", "cp-3", "--yes", "-f", file)
	s.say("So the machine gets a fresh member.")
	s.run(ok, "replace", "cp-3", "--yes", "-f", file)
	s.checkVoters("cp-1", "cp-2", "cp-3")
	s.checkWrites()
}

func lastMember(s *stage) {
	file := s.inventory([]string{"cp-1"}, nil)
	before := s.logLength()
	s.say("The last voter can never be removed. Trying again does not help.")
	s.run(refused, "remove", "cp-1", "--yes", "-f", file)
	s.say("So on the last machine, leave does nothing and succeeds.")
	s.run(ok, "leave", "--name", "cp-1", "--yes", "-f", file)
	s.checkVoters("cp-1")
	s.check("nothing was written to etcd", func() error {
		if after := s.logLength(); after != before {
			return fmt.Errorf("its log grew from %d to %d entries", before, after)
		}
		return nil
	})
}

func shrinkToOne(s *stage) {
	s.do(func() error { return s.plane.Main().MoveLeaderTo(s.ctx, "cp-2") })
	s.startWriting()
	file := s.inventory([]string{"cp-1"}, []string{"cp-2", "cp-3"})
	s.say("cp-2 (the leader) and cp-3 must go. If the machines are deleted first, quorum is lost permanently.")
	s.run(refused, "check", "destroy", "cp-2", "cp-3", "-f", file)
	s.say("So remove the members first, and delete the machines afterwards.")
	s.run(ok, "apply", "--yes", "-f", file)
	s.run(ok, "check", "destroy", "cp-2", "cp-3", "-f", file)
	s.plane.Kill("cp-2", "cp-3")
	s.checkVoters("cp-1")
	s.checkWrites()
}

func zoneMove(s *stage) {
	s.startWriting()
	s.addMachine("cp-6", "a")
	s.addMachine("cp-7", "b")
	file := s.inventory([]string{"cp-1", "cp-2", "cp-3", "cp-6", "cp-7"}, []string{"cp-4", "cp-5"})
	s.say("Zones d and e will close. cp-4 and cp-5 are replaced by cp-6 in zone a and cp-7 in zone b.")
	s.run(refused, "check", "destroy", "cp-4", "cp-5", "-f", file)
	s.say("quorate replaces one machine at a time, in both clusters. There are always at least five healthy voters.")
	s.run(ok, "apply", "--yes", "-f", file)
	s.say("The result:")
	s.run(ok, "status", "-f", file)
	s.checkVoters("cp-1", "cp-2", "cp-3", "cp-6", "cp-7")
	s.checkWrites()
}

// awaitLeaders waits out the election that follows if a leader was killed.
func (s *stage) awaitLeaders() {
	for _, c := range s.plane.Clusters {
		s.do(func() error {
			_, err := c.Client(s.ctx)
			return err
		})
	}
}

// logLength returns how many entries the only member's raft log has had.
func (s *stage) logLength() (entries uint64) {
	s.do(func() error {
		member := s.plane.Main().Member("cp-1")
		status, err := member.Client().Status(s.ctx, member.ClientURL)
		if err == nil {
			entries = status.RaftIndex
		}
		return err
	})
	return entries
}
