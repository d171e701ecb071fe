package quorate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/quorate-etcd/quorate"
)

// Remove a member, if that is safe.
func Example() {
	etcd := startThreeMembers() // real etcd, on loopback
	defer etcd.stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	cp, err := quorate.New(quorate.Config{
		Clusters:     []quorate.Cluster{{Name: "main", Endpoints: etcd.endpoints, TLS: etcd.tls}},
		ProbeTimeout: 10 * time.Second,
	})
	if err != nil {
		log.Panic(err)
	}
	defer cp.Close()

	state, err := cp.Observe(ctx)
	if err != nil {
		log.Panic(err)
	}
	plan, err := state.Plan(quorate.Remove("cp-3"))
	if err != nil {
		log.Panic(err)
	}
	for _, step := range plan.Steps() {
		fmt.Println(step)
	}
	switch err := cp.Apply(ctx, plan); {
	case err == nil:
		fmt.Println("cp-3 has left")
	case errors.Is(err, quorate.ErrWaiting), errors.Is(err, quorate.ErrUnknown):
		fmt.Println("try again later:", err)
	default:
		fmt.Println("somebody must look at this:", err)
	}
	// Output:
	// remove cp-3 from main
	// cp-3 has left
}

// Ask before draining machines.
func ExampleState_CheckStop() {
	etcd := startThreeMembers() // real etcd, on loopback
	defer etcd.stop()

	cp, err := quorate.New(quorate.Config{
		Clusters:     []quorate.Cluster{{Name: "main", Endpoints: etcd.endpoints, TLS: etcd.tls}},
		ProbeTimeout: 10 * time.Second,
	})
	if err != nil {
		log.Panic(err)
	}
	defer cp.Close()
	state, err := cp.Observe(context.Background())
	if err != nil {
		log.Panic(err)
	}

	fmt.Println(state.CheckStop("cp-2"))
	if refusal, ok := errors.AsType[*quorate.Refusal](state.CheckStop("cp-2", "cp-3")); ok {
		fmt.Println(refusal.Code)
		fmt.Println(refusal.Message)
		fmt.Println(refusal.Remedy)
	}
	// Output:
	// <nil>
	// would-lose-quorum
	// stopping cp-2, cp-3 would leave main without quorum. It has 3 voters and needs 2 of them; 1 would be up
	// Stop fewer machines at a time, or add members first
}

// See what it takes to make the members match the machines.
func ExampleConverge() {
	etcd := startThreeMembers() // real etcd, on loopback
	defer etcd.stop()

	cp, err := quorate.New(quorate.Config{
		Clusters: []quorate.Cluster{{Name: "main", Endpoints: etcd.endpoints, TLS: etcd.tls}},
		Machines: []quorate.Machine{
			{Name: "cp-1", Address: etcd.addresses[0], Leaving: true},
			{Name: "cp-2", Address: etcd.addresses[1]},
			{Name: "cp-3", Address: etcd.addresses[2]},
		},
		ProbeTimeout: 10 * time.Second,
	})
	if err != nil {
		log.Panic(err)
	}
	defer cp.Close()
	state, err := cp.Observe(context.Background())
	if err != nil {
		log.Panic(err)
	}

	plan, err := state.Plan(quorate.Converge())
	if err != nil {
		log.Panic(err)
	}
	for _, step := range plan.Steps() {
		fmt.Println(step.Action, "because", step.Reason)
	}
	for _, warning := range plan.Warnings() {
		fmt.Println(warning.Message)
	}
	// Output:
	// move-leader because cp-1 is the leader and will be removed
	// remove because its machine is leaving
	// main will have no fault tolerance: it needs both of its voters
}
