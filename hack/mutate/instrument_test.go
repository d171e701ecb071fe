package main

import (
	"strings"
	"testing"
)

// This tells whoever rewrites a check to update the list, without a run of make prove.
func TestEveryMutantApplies(t *testing.T) {
	mutants, err := parseMutants(list)
	if err != nil || len(mutants) == 0 {
		t.Fatalf("%d mutants: %v", len(mutants), err)
	}
	if _, err := instrument("../..", mutants, fromEnvironment); err != nil {
		t.Error(err)
	}
}

func TestStaleMutantIsAnError(t *testing.T) {
	mutants, err := parseMutants("A check that has gone\n\tmembership.admitAny true t.HasNoSuchThing()\n")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := instrument("../..", mutants, fromEnvironment); err == nil || !strings.Contains(err.Error(), "no longer applies") {
		t.Errorf("got %v", err)
	}
}
