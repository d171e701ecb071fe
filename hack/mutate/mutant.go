package main

import (
	"fmt"
	"strings"
)

// A mutant forces one condition, which it finds by function and by text, so that
// code can move without the list changing.
type mutant struct {
	line                            int
	check, pkg, function, condition string
	value                           bool
	// whole is set if the condition must be all of an if or a case.
	whole bool
}

func (m mutant) String() string { return fmt.Sprintf("mutants.txt:%d (%s)", m.line, m.check) }

// parseMutants reads entries of two lines: the check, and indented below it
// "package.function value condition".
func parseMutants(text string) ([]mutant, error) {
	var mutants []mutant
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if i == 0 || !strings.HasPrefix(line, "\t") {
			continue
		}
		m, words := mutant{line: i + 1, check: lines[i-1]}, strings.Fields(line)
		if len(words) < 3 || words[1] != "true" && words[1] != "false" {
			return nil, fmt.Errorf("%s: want a function, true or false, and a condition", m)
		}
		m.pkg, m.function, _ = strings.Cut(words[0], ".")
		m.value, m.whole = words[1] == "true", words[2] == "if"
		if words = words[2:]; m.whole {
			words = words[1:]
		}
		m.condition = strings.Join(words, "")
		mutants = append(mutants, m)
	}
	return mutants, nil
}
