package kubeadm

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

const (
	adminConf      = "/etc/kubernetes/admin.conf"
	superAdminConf = "/etc/kubernetes/super-admin.conf"
)

// Detect implements [layout.Provider].
func (Provider) Detect(root layout.Root) string {
	return cmp.Or(findManifest(root, etcd), findManifest(root, apiServer))
}

// ReadHost implements [layout.Provider].
func (Provider) ReadHost(root layout.Root) (layout.Layout, error) {
	var api process
	var apiErr error
	apiManifest := findManifest(root, apiServer)
	if apiManifest != "" {
		api, apiErr = readManifest(root, apiManifest, apiServer)
	}

	var l layout.Layout
	var err error
	switch manifest := findManifest(root, etcd); {
	case manifest != "":
		// etcd's manifest is enough, so a broken one for the API server can wait.
		l, err = readEtcdHost(root, manifest, api)
		if apiManifest == "" && root.First(adminConf, superAdminConf) == "" {
			// One of the dedicated hosts of an external etcd.
			l.Machines = nil
			l.Platform.QuorateAdds, l.Platform.JoinAdvice = true, ""
			l.Platform.Aftercare = "Remove " + manifest + " on the host, and take the host out of every API server's --etcd-servers."
		}
	case apiErr != nil:
		err = apiErr
	default:
		l, err = readAPIServerHost(root, apiManifest, api)
	}
	l.Kubeconfigs = []string{adminConf, superAdminConf}
	port, _ := strconv.Atoi(api.settings["secure-port"])
	l.APIPort = cmp.Or(port, apiPort)
	return l, err
}

// readEtcdHost reads a host that runs a member.
func readEtcdHost(root layout.Root, manifest string, api process) (layout.Layout, error) {
	member, err := readManifest(root, manifest, etcd)
	if err != nil {
		return layout.Layout{}, err
	}
	l := stacked()
	advertised, err := member.settings.URLs("advertise-client-urls")
	if err == nil {
		l.SelfPeerURLs, err = member.settings.URLs("initial-advertise-peer-urls")
	}
	if err != nil {
		return l, fmt.Errorf("%s: --%w", root.Path(manifest), err)
	}
	if len(advertised) == 0 {
		return l, fmt.Errorf("%s: etcd has no --advertise-client-urls", root.Path(manifest))
	}
	// A name left to the kubelet to fill in is unknown; the peer URL will do.
	if name := member.settings["name"]; !strings.Contains(name, "$") {
		l.SelfName = name
	}

	l.Platform.DataDir = cmp.Or(member.hostPath("data-dir"), dataDir)

	cluster := &l.Clusters[0]
	cluster.Credentials = chooseCredentials(root, member, api)
	own := serveAt(cluster, advertised)
	cluster.Fallbacks = func() []string {
		servers, _ := api.settings.URLs("etcd-servers") // a fallback may be missing
		if root != "" {
			servers = slices.DeleteFunc(servers, isLoopback)
		}
		return append(servers, own.OnHosts(slices.Concat(
			member.settings.InitialPeers(), root.RecordedPeers(member.hostPath("data-dir")),
		))...)
	}
	return l, nil
}

// chooseCredentials prefers the client certificate that kubeadm makes for
// probes, looking beside etcd's own files in case they were moved. Failing that
// it takes any certificate that this host presents to etcd.
func chooseCredentials(root layout.Root, member, api process) layout.Credentials {
	serving := member.hostPath("cert-file")
	ca := cmp.Or(member.hostPath("trusted-ca-file"), api.hostPath("etcd-cafile"), etcdPKI+"/ca.crt")
	candidates := []layout.Credentials{
		healthcheckClient(ca, path.Dir(ca)),
		healthcheckClient(ca, path.Dir(cmp.Or(serving, ca))),
		api.etcdClient(),
		{Cert: member.hostPath("peer-cert-file"), Key: member.hostPath("peer-key-file")},
		{Cert: serving, Key: member.hostPath("key-file")},
	}
	for _, c := range candidates {
		if c.Cert != "" && c.Key != "" && root.Has(c.Cert) && root.Has(c.Key) {
			c.CA = ca
			return c
		}
	}
	return candidates[0] // missing, and the error will name it
}

// readAPIServerHost reads a control-plane host without an etcd manifest. Either
// its etcd is external, or someone has stopped it by moving the manifest away.
func readAPIServerHost(root layout.Root, manifest string, api process) (layout.Layout, error) {
	servers, err := api.settings.URLs("etcd-servers")
	if err != nil {
		return layout.Layout{}, fmt.Errorf("%s: --%w", root.Path(manifest), err)
	}
	if len(servers) == 0 {
		return layout.Layout{}, fmt.Errorf("%s: the API server has no --etcd-servers, and there is no etcd.yaml beside it", root.Path(manifest))
	}
	credentials := api.etcdClient()
	address := api.settings["advertise-address"]
	madeByKubeadm := root.Has(path.Join(path.Dir(cmp.Or(credentials.CA, etcdPKI+"/ca.crt")), "healthcheck-client.crt"))
	if len(servers) > 1 || !isLoopback(servers[0]) || address == "" || !madeByKubeadm {
		return external(servers, credentials), nil
	}

	l := stacked()
	cluster := &l.Clusters[0]
	cluster.Credentials = credentials
	own, _ := layout.ParseEndpoint(servers[0])
	own.Host = address
	serveAt(cluster, []string{own.String()})
	cluster.Fallbacks = func() []string { return own.OnHosts(root.RecordedPeers(dataDir)) }
	l.SelfPeerURLs = []string{layout.Endpoint{Scheme: own.Scheme, Host: address, Port: peerPort}.String()}
	return l, nil
}

func isLoopback(url string) bool {
	endpoint, _ := layout.ParseEndpoint(url)
	return endpoint.Loopback()
}
