package demo

import "path/filepath"

func recoverQuorum(s *stage) {
	main := s.plane.Main()
	survivor := main.Member("cp-1")
	file, out := s.inventory([]string{"cp-1", "cp-2", "cp-3"}, nil), filepath.Join(s.plane.Dir, "recovered")
	s.say("Two machines are deleted, but their members are not removed. After cp-3, writes continue. After cp-2, the leader, they stop.")
	s.do(func() error { return main.MoveLeaderTo(s.ctx, "cp-2") })
	s.plane.Kill("cp-3")
	s.startWriting()
	s.do(func() error { return s.writers[0].WaitForWrites(s.ctx, 20) })
	s.plane.Kill("cp-2")
	s.run(noQuorum, "status", "-f", file)
	s.say("They are not coming back. A snapshot needs no quorum.")
	s.run(ok, "snapshot", filepath.Join(s.plane.Dir, "before-recovery.db"), "-f", file)
	s.say("etcd is stopped everywhere. The log of cp-1 is replayed into a new directory.")
	survivor.Kill()
	s.run(ok, "inspect", survivor.DataDir, main.Member("cp-3").DataDir)
	s.run(ok, "recover", "--data-dir", survivor.DataDir, "--out", out, "--yes", "-f", file)
	s.say("etcd starts on it with its usual flags.")
	s.do(func() error { return survivor.StartFrom(out) })
	s.do(func() error { return survivor.WaitReady(s.ctx) })
	s.checkVoters("cp-1")
	s.say("Two new machines bring the cluster back to three members.")
	s.addMachine("cp-4", "b")
	s.addMachine("cp-5", "c")
	s.run(ok, "apply", "--yes", "-f", s.inventory([]string{"cp-1", "cp-4", "cp-5"}, nil))
	s.checkVoters("cp-1", "cp-4", "cp-5")
	s.checkWrites()
}
