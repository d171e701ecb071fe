package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/srv"
)

// Discovery finds endpoints in DNS, as etcdctl's --discovery-srv does.
type Discovery struct {
	// Service is the suffix that tells apart the clusters of one Domain.
	Domain, Service string
	// Insecure accepts records without TLS. Otherwise every server must also have
	// the Domain in its certificate, so that a forged record leads nowhere.
	Insecure bool
}

// Connection looks up the records. Unlike etcdctl, it never falls back on localhost,
// which may be another cluster.
func (d Discovery) Connection(ctx context.Context) (Connection, error) {
	conn, schemes := Connection{}, []string{"https", "http"}
	if !d.Insecure {
		conn.ServerName, schemes = d.Domain, schemes[:1]
	}
	var asked []string
	var failure error
	for _, scheme := range schemes {
		service := srv.GetSRVService("etcd-client", d.Service, scheme)
		asked = append(asked, "_"+service+"._tcp."+d.Domain)
		_, records, err := net.DefaultResolver.LookupSRV(ctx, service, "tcp", d.Domain)
		if dns, ok := errors.AsType[*net.DNSError](err); !ok || !dns.IsNotFound {
			failure = cmp.Or(failure, err)
		}
		for _, record := range records {
			conn.Endpoints = append(conn.Endpoints, scheme+"://"+net.JoinHostPort(record.Target, strconv.Itoa(int(record.Port))))
		}
	}
	switch {
	case len(conn.Endpoints) > 0:
		return conn, nil
	case failure != nil:
		return conn, fmt.Errorf("looking for endpoints in DNS: %w", failure)
	}
	return conn, fmt.Errorf("DNS has no SRV record for %s", strings.Join(asked, " or "))
}
