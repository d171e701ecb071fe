// Command scale-down shrinks a control plane as an operator would. It takes one machine
// at a time out of etcd, and only then has it destroyed. It stores nothing, so after a
// crash it can be run again with the machines that are left.
//
//	scale-down -endpoints https://192.0.2.1:2379 -cacert ca.crt -cert client.crt -key client.key \
//		-replicas 3 -destroy ./delete-vm cp-1=192.0.2.1 cp-2=192.0.2.2 cp-3=192.0.2.3 cp-4=192.0.2.4
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/quorate-etcd/quorate"
)

func main() {
	var files transport.TLSInfo
	flag.StringVar(&files.TrustedCAFile, "cacert", "", "file with etcd's CA")
	flag.StringVar(&files.CertFile, "cert", "", "file with the client certificate")
	flag.StringVar(&files.KeyFile, "key", "", "file with its key")
	endpoints := flag.String("endpoints", "", "etcd's client URLs")
	replicas := flag.Int("replicas", 3, "how many to keep")
	destroy := flag.String("destroy", "", "program that destroys the machine that it is given")
	flag.Parse()
	if _, err := exec.LookPath(*destroy); err != nil {
		log.Fatal("-destroy: ", err)
	}
	tlsConfig, err := files.ClientConfig()
	if err != nil {
		log.Fatal(err)
	}
	config := quorate.Config{Clusters: []quorate.Cluster{{Name: "main", Endpoints: strings.Split(*endpoints, ","), TLS: tlsConfig}}}
	for _, machine := range flag.Args() { // oldest first
		name, address, _ := strings.Cut(machine, "=")
		config.Machines = append(config.Machines, quorate.Machine{Name: name, Address: address})
	}

	for len(config.Machines) > max(*replicas, 1) {
		name, err := retire(config)
		if errors.Is(err, quorate.ErrUnknown) || errors.Is(err, quorate.ErrWaiting) && !errors.Is(err, context.Canceled) {
			log.Print("trying again: ", err) // an operator would requeue
			continue
		} else if err != nil {
			log.Fatal(err) // and would put a refusal's code and words in a condition
		}
		if out, err := exec.Command(*destroy, name).CombinedOutput(); err != nil {
			log.Fatalf("destroying %s: %v\n%s", name, err, out)
		}
		log.Print("destroyed ", name)
		config.Machines = slices.DeleteFunc(config.Machines, func(m quorate.Machine) bool { return m.Name == name })
	}
}

// retire is one reconciliation. Without an error, the machine that it names may be destroyed.
func retire(config quorate.Config) (string, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	cp, err := quorate.New(config)
	if err != nil {
		return "", err
	}
	defer cp.Close()
	state, err := cp.Observe(ctx)
	if err != nil {
		return "", err
	}
	name := choose(config.Machines, state.Clusters[0].Members)
	plan, err := state.Plan(quorate.Remove(name))
	if err != nil {
		return "", err
	}
	for _, step := range plan.Steps() {
		log.Print(step)
	}
	if err := cp.Apply(ctx, plan); err != nil {
		return "", err
	}
	if state, err = cp.Observe(ctx); err != nil {
		return "", err
	}
	return name, state.CheckDestroy(name)
}

// choose prefers a machine that has no member, such as one that was retired just before
// a crash, and then one whose member is not healthy. Otherwise it takes the newest.
func choose(machines []quorate.Machine, members []quorate.Member) string {
	name := machines[len(machines)-1].Name
	for _, machine := range machines {
		if i := slices.IndexFunc(members, func(m quorate.Member) bool { return m.Machine == machine.Name }); i < 0 {
			return machine.Name
		} else if members[i].Health != quorate.Healthy {
			name = machine.Name
		}
	}
	return name
}
