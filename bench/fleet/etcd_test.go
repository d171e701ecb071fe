//go:build bench

package fleet_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// simulated is not etcd. It answers etcd's gRPC, over mutual TLS, for any number
// of three-member clusters, each member at an address of its own. It has no raft
// and no disk, replies at once, and grants every lock.
type simulated struct {
	pb.UnimplementedClusterServer
	pb.UnimplementedMaintenanceServer
	pb.UnimplementedKVServer
	pb.UnimplementedLeaseServer

	server *grpc.Server
	// peers only shows a certificate. Where nothing listens at a peer URL, quorate asks
	// every voter for its metrics in every round.
	peers *http.Server

	mu    sync.Mutex
	seats map[string]seat // by address
}

type seat struct {
	id      uint64
	cluster *simulatedCluster
}

type simulatedCluster struct {
	id, leader, term uint64
	members          []*pb.Member
}

func startSimulated(t *testing.T, pki *sandbox.PKI) *simulated {
	pair, err := pki.Issue(sandbox.CertSpec{CommonName: "simulated"})
	sandboxtest.Check(t, err)
	s := &simulated{seats: map[string]seat{}}
	config, err := transport.TLSInfo{CertFile: pair.CertFile, KeyFile: pair.KeyFile, TrustedCAFile: pair.CAFile, ClientCertAuth: true}.ServerConfig()
	sandboxtest.Check(t, err)
	s.server = grpc.NewServer(grpc.Creds(credentials.NewTLS(config)))
	pb.RegisterClusterServer(s.server, s)
	pb.RegisterMaintenanceServer(s.server, s)
	pb.RegisterKVServer(s.server, s)
	pb.RegisterLeaseServer(s.server, s)
	t.Cleanup(s.server.Stop)
	s.peers = &http.Server{TLSConfig: config.Clone(), Handler: http.NotFoundHandler(), ErrorLog: log.New(io.Discard, "", 0)}
	t.Cleanup(func() { _ = s.peers.Close() })
	return s
}

// add starts a cluster whose members, cp-1 onward, are at these addresses.
func (s *simulated) add(t *testing.T, addresses []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := uint64(len(s.seats) + 1)
	cluster := &simulatedCluster{id: first, leader: first, term: 1}
	for i, address := range addresses {
		id := first + uint64(i)
		s.seats[address] = seat{id, cluster}
		cluster.members = append(cluster.members, &pb.Member{
			ID: id, Name: fmt.Sprint("cp-", i+1), ClientURLs: []string{"https://" + address + ":2379"}, PeerURLs: []string{"https://" + address + ":2380"},
		})
		listener, err := net.Listen("tcp", address+":2379")
		sandboxtest.Check(t, err)
		go s.server.Serve(listener) //nolint:errcheck // it ends with Stop
		listener, err = net.Listen("tcp", address+":2380")
		sandboxtest.Check(t, err)
		go s.peers.ServeTLS(listener, "", "") //nolint:errcheck // it ends with Close
	}
}

// listed reports whether the member at an address is still in its cluster.
func (s *simulated) listed(address string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seats[address].listed()
}

func (s seat) listed() bool {
	return slices.ContainsFunc(s.cluster.members, func(m *pb.Member) bool { return m.ID == s.id })
}

// answer has the member that was dialled reply, unless it has been removed.
func answer[T any](ctx context.Context, s *simulated, reply func(*simulatedCluster, *pb.ResponseHeader) *T) (*T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	caller, _ := peer.FromContext(ctx)
	seat := s.seats[caller.LocalAddr.(*net.TCPAddr).IP.String()]
	if !seat.listed() {
		return nil, rpctypes.ErrGRPCStopped
	}
	return reply(seat.cluster, &pb.ResponseHeader{ClusterId: seat.cluster.id, MemberId: seat.id, RaftTerm: seat.cluster.term, Revision: 1}), nil
}

func (s *simulated) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	return answer(ctx, s, func(c *simulatedCluster, h *pb.ResponseHeader) *pb.StatusResponse {
		return &pb.StatusResponse{Header: h, Version: "3.6.17", Leader: c.leader, RaftTerm: c.term, RaftIndex: 100, RaftAppliedIndex: 100}
	})
}

func (s *simulated) MoveLeader(ctx context.Context, r *pb.MoveLeaderRequest) (*pb.MoveLeaderResponse, error) {
	return answer(ctx, s, func(c *simulatedCluster, h *pb.ResponseHeader) *pb.MoveLeaderResponse {
		c.leader, c.term = r.GetTargetID(), c.term+1
		return &pb.MoveLeaderResponse{Header: h}
	})
}

func (s *simulated) Alarm(ctx context.Context, _ *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	return answer(ctx, s, func(_ *simulatedCluster, h *pb.ResponseHeader) *pb.AlarmResponse { return &pb.AlarmResponse{Header: h} })
}

func (s *simulated) MemberList(ctx context.Context, _ *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	return answer(ctx, s, func(c *simulatedCluster, h *pb.ResponseHeader) *pb.MemberListResponse {
		return &pb.MemberListResponse{Header: h, Members: c.members}
	})
}

func (s *simulated) MemberRemove(ctx context.Context, r *pb.MemberRemoveRequest) (*pb.MemberRemoveResponse, error) {
	return answer(ctx, s, func(c *simulatedCluster, h *pb.ResponseHeader) *pb.MemberRemoveResponse {
		c.members = slices.DeleteFunc(slices.Clone(c.members), func(m *pb.Member) bool { return m.ID == r.GetID() })
		return &pb.MemberRemoveResponse{Header: h, Members: c.members}
	})
}

func (s *simulated) Range(ctx context.Context, _ *pb.RangeRequest) (*pb.RangeResponse, error) {
	return answer(ctx, s, func(_ *simulatedCluster, h *pb.ResponseHeader) *pb.RangeResponse { return &pb.RangeResponse{Header: h} })
}

func (s *simulated) Txn(ctx context.Context, _ *pb.TxnRequest) (*pb.TxnResponse, error) {
	return answer(ctx, s, func(_ *simulatedCluster, h *pb.ResponseHeader) *pb.TxnResponse {
		nobody := &pb.ResponseOp{Response: &pb.ResponseOp_ResponseRange{ResponseRange: &pb.RangeResponse{}}}
		return &pb.TxnResponse{Header: h, Succeeded: true, Responses: []*pb.ResponseOp{nobody, nobody}}
	})
}

func (s *simulated) LeaseGrant(ctx context.Context, r *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	return answer(ctx, s, func(_ *simulatedCluster, h *pb.ResponseHeader) *pb.LeaseGrantResponse {
		return &pb.LeaseGrantResponse{Header: h, ID: 1, TTL: r.GetTTL()}
	})
}

func (s *simulated) LeaseRevoke(ctx context.Context, _ *pb.LeaseRevokeRequest) (*pb.LeaseRevokeResponse, error) {
	return answer(ctx, s, func(_ *simulatedCluster, h *pb.ResponseHeader) *pb.LeaseRevokeResponse {
		return &pb.LeaseRevokeResponse{Header: h}
	})
}

func (*simulated) LeaseKeepAlive(stream pb.Lease_LeaseKeepAliveServer) error {
	for {
		r, err := stream.Recv()
		if err == nil {
			err = stream.Send(&pb.LeaseKeepAliveResponse{Header: &pb.ResponseHeader{}, ID: r.GetID(), TTL: 10})
		}
		if err != nil {
			return err
		}
	}
}
