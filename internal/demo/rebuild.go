package demo

func lostQuorum(s *stage) {
	main := s.plane.Main()
	file := s.inventory([]string{"cp-1", "cp-2", "cp-3"}, nil)
	s.say("cp-3 loses its disk, and writes continue. Then cp-1 loses its disk too, and they stop.")
	s.do(func() error { return main.MoveLeaderTo(s.ctx, "cp-2") })
	s.do(main.Member("cp-3").Wipe)
	s.startWriting()
	s.do(func() error { return s.writers[0].WaitForWrites(s.ctx, 20) })
	s.do(main.Member("cp-1").Wipe)
	s.run(noQuorum, "status", "-f", file)
	s.say("Their data cannot come back. One command finds the newest that is left, and makes a new cluster of all three machines.")
	s.run(ok, "rebuild", "--yes", "-f", file)
	s.checkVoters("cp-1", "cp-2", "cp-3")
	s.checkWrites()
	s.say("With quorum back, it refuses to run again.")
	s.run(refused, "rebuild", "--yes", "-f", file)
}
