package rancher

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// databases names what else a datastore-endpoint can be, by its scheme.
var databases = map[string]string{
	"postgres": "PostgreSQL", "postgresql": "PostgreSQL", "mysql": "MySQL or MariaDB", "sqlite": "SQLite", "nats": "NATS", "jetstream": "NATS",
}

func (s server) etcdDir() string { return s.dir() + "/db/etcd" }

// hasEtcdData is the supervisor's own test, and overrules its options. The
// directory and the name file prove nothing: they are made for any datastore.
func (s server) hasEtcdData(root layout.Root) bool { return root.Has(s.etcdDir() + "/member/wal") }

// externalDatastore returns the datastore-endpoint, if it is in force.
func (s server) externalDatastore(root layout.Root) layout.Value {
	if s.hasEtcdData(root) {
		return layout.Value{}
	}
	return s.option("datastore-endpoint")
}

// readDatastore finds where the server keeps its state, and fails unless that is etcd.
func (s server) readDatastore(root layout.Root) (layout.Layout, error) {
	if endpoint := s.externalDatastore(root); endpoint.Text != "" {
		return s.external(endpoint)
	}
	// A server that left its etcd to the others may have an old database lying about.
	othersRunEtcd := len(s.values("disable-etcd")) > 0 && s.option("disable-etcd").Text != "false" && s.option("server").Text != ""
	if sqlite := s.dir() + "/db/state.db"; root.Has(sqlite) && !s.hasEtcdData(root) && !othersRunEtcd {
		return layout.Layout{}, fmt.Errorf("this %s server keeps its state in SQLite (%s), so there is no etcd to manage", s.Distribution, sqlite)
	}
	return s.readMember(root)
}

// external is the layout of an etcd that the supervisor only knows the way to. No
// error quotes the endpoint, which may hold a password.
func (s server) external(endpoint layout.Value) (layout.Layout, error) {
	scheme, _, _ := strings.Cut(endpoint.Text, "://")
	if scheme != "http" && scheme != "https" {
		return layout.Layout{}, fmt.Errorf("this %s server keeps its state in %s (datastore-endpoint in %s), so there is no etcd to manage",
			s.Distribution, cmp.Or(databases[scheme], "an external datastore"), endpoint.File)
	}
	cluster := layout.Cluster{Spec: membership.ClusterSpec{Name: membership.MainCluster, ClientScheme: scheme}}
	for raw := range strings.SplitSeq(endpoint.Text, ",") {
		member, ok := layout.ParseEndpoint(strings.TrimSpace(raw))
		if !ok {
			return layout.Layout{}, fmt.Errorf("datastore-endpoint in %s is not a list of URLs of the form https://HOST:PORT", endpoint.File)
		}
		cluster.Endpoints, cluster.Spec.ClientPort = append(cluster.Endpoints, member.String()), cmp.Or(cluster.Spec.ClientPort, member.Port)
	}
	if scheme == "https" {
		file := func(option string) string { return s.absolute(s.option(option).Text) }
		cluster.Credentials = layout.Credentials{CA: file("datastore-cafile"), Cert: file("datastore-certfile"), Key: file("datastore-keyfile")}
	}
	return layout.Layout{
		Clusters: []layout.Cluster{cluster},
		Platform: membership.Platform{QuorateAdds: true, Aftercare: "Stop etcd on the host, and take the host out of every server's datastore-endpoint."},
		Notes:    []string{fmt.Sprintf("This %s server's datastore is the external etcd that datastore-endpoint names in %s", s.Distribution, endpoint.File)},
	}, nil
}
