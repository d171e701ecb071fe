//go:build bench

// Command floor changes etcd's membership with the fewest calls that will do it.
// It is told every ID and the order, looks at nothing, locks nothing, and repeats
// a call until etcd accepts it. That makes it unsafe, and a yardstick.
//
//	floor -leader URL -cacert FILE -cert FILE -key FILE -hook COMMAND STEP...
//
// The steps are
//
//	remove,ID
//	lead,ID,CLIENT-URL
//	join,NAME,PEER-URL,CLIENT-URL
//	read,CLIENT-URL
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

const (
	retryInterval = 5 * time.Millisecond
	patience      = time.Minute
	// transferPatience outlasts the election timeout after which raft drops a transfer.
	transferPatience = 1200 * time.Millisecond
)

// A driver sends every call to the leader, where it takes the fewest hops.
type driver struct {
	tls    *tls.Config
	hook   string
	leader *grpc.ClientConn
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	var (
		d     driver
		files transport.TLSInfo
	)
	leader := flag.String("leader", "", "the leader's client URL")
	flag.StringVar(&files.TrustedCAFile, "cacert", "", "CA certificate")
	flag.StringVar(&files.CertFile, "cert", "", "client certificate")
	flag.StringVar(&files.KeyFile, "key", "", "client key")
	flag.StringVar(&d.hook, "hook", "", "the start hook's command line, split at spaces")
	flag.Parse()

	if d.tls, err = files.ClientConfig(); err != nil {
		return err
	}
	if d.leader, err = d.dial(*leader); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, step := range flag.Args() {
		if err := d.take(ctx, strings.Split(step, ",")); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return nil
}

func (d *driver) dial(url string) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient("passthrough:///"+strings.TrimPrefix(url, "https://"), grpc.WithTransportCredentials(credentials.NewTLS(d.tls)))
	if err == nil {
		conn.Connect()
	}
	return conn, err
}

func (d *driver) take(ctx context.Context, step []string) error {
	switch {
	case len(step) == 2 && step[0] == "remove":
		return d.remove(ctx, step[1])
	case len(step) == 3 && step[0] == "lead":
		return d.lead(ctx, step[1], step[2])
	case len(step) == 4 && step[0] == "join":
		return d.join(ctx, step[1], step[2], step[3])
	case len(step) == 2 && step[0] == "read":
		return d.read(ctx, step[1])
	}
	return fmt.Errorf("%q with %d arguments is not a step", step[0], len(step)-1)
}

func (d *driver) remove(ctx context.Context, hexID string) error {
	id, err := strconv.ParseUint(hexID, 16, 64)
	if err != nil {
		return err
	}
	_, err = insist(ctx, pb.NewClusterClient(d.leader).MemberRemove, &pb.MemberRemoveRequest{ID: id})
	return err
}

func (d *driver) lead(ctx context.Context, hexID, clientURL string) error {
	id, err := strconv.ParseUint(hexID, 16, 64)
	if err != nil {
		return err
	}
	old := d.leader
	if d.leader, err = d.dial(clientURL); err != nil {
		return err
	}
	// A voter that has yet to apply the last change of membership ignores the
	// transfer, and etcd never answers the call.
	move := func(ctx context.Context, r *pb.MoveLeaderRequest, opts ...grpc.CallOption) (*pb.MoveLeaderResponse, error) {
		ctx, cancel := context.WithTimeout(ctx, transferPatience)
		defer cancel()
		return pb.NewMaintenanceClient(old).MoveLeader(ctx, r, opts...)
	}
	_, err = insist(ctx, move, &pb.MoveLeaderRequest{TargetID: id})
	return err
}

func (d *driver) join(ctx context.Context, name, peerURL, clientURL string) error {
	cluster := pb.NewClusterClient(d.leader)
	added, err := insist(ctx, cluster.MemberAdd, &pb.MemberAddRequest{PeerURLs: []string{peerURL}, IsLearner: true})
	if err != nil {
		return err
	}
	var peers []string
	for _, m := range added.GetMembers() {
		// etcd matches the other members by URL, and they may have no name yet.
		label := fmt.Sprintf("%x", m.GetID())
		if m.GetID() == added.GetMember().GetID() {
			label = name
		}
		peers = append(peers, label+"="+m.GetPeerURLs()[0])
	}
	words := strings.Fields(d.hook)
	hook := exec.CommandContext(ctx, words[0], words[1:]...)
	hook.Env = append(os.Environ(), "QUORATE_CLUSTER=main", "QUORATE_MACHINE="+name,
		"ETCD_NAME="+name, "ETCD_INITIAL_CLUSTER="+strings.Join(peers, ","), "ETCD_INITIAL_CLUSTER_STATE=existing",
		"ETCD_INITIAL_ADVERTISE_PEER_URLS="+peerURL, "ETCD_ADVERTISE_CLIENT_URLS="+clientURL)
	hook.Stderr = os.Stderr
	if err := hook.Run(); err != nil {
		return err
	}
	_, err = insist(ctx, cluster.MemberPromote, &pb.MemberPromoteRequest{ID: added.GetMember().GetID()})
	return err
}

// read waits until a member serves.
func (d *driver) read(ctx context.Context, clientURL string) error {
	conn, err := d.dial(clientURL)
	if err == nil {
		_, err = insist(ctx, pb.NewKVClient(conn).Range, &pb.RangeRequest{Key: []byte("health")})
	}
	return err
}

// insist repeats a call until it succeeds or ctx ends.
func insist[Request, Reply any](
	ctx context.Context, call func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (Reply, error) {
	for {
		reply, err := call(ctx, request)
		if err == nil {
			return reply, nil
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return reply, err
		}
	}
}
