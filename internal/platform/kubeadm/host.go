package kubeadm

import (
	"cmp"
	"context"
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

// Detect implements [layout.Reader].
func (Reader) Detect(root layout.Root) string {
	return cmp.Or(findLiveOrStopped(root, etcd), findLiveOrStopped(root, apiServer))
}

// ReadHost implements [layout.Reader].
func (Reader) ReadHost(root layout.Root) (layout.Layout, error) {
	var api process
	var apiErr error
	apiManifest := findLiveOrStopped(root, apiServer)
	if apiManifest != "" {
		api, apiErr = readManifest(root, apiManifest, apiServer)
	}

	var l layout.Layout
	var err error
	manifest := findLiveOrStopped(root, etcd)
	switch {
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
	if err != nil {
		return l, err
	}
	l.Kubeconfigs = []string{adminConf, superAdminConf}
	port, _ := strconv.Atoi(api.settings["secure-port"])
	l.APIPort = cmp.Or(port, apiPort)

	files, err := etcdFiles(root)
	if err != nil {
		l.Unread("A second etcd manifest would not be seen", err)
	}
	files, strays := sortOut(root, files, manifest)
	l.Findings = append(l.Findings, strays...)
	if apiErr != nil {
		l.Unread("An etcd cluster in the API server's --"+overridesFlag+" would not be seen", apiErr)
	} else if apiManifest == "" && root.Has(parkedAPIServer) {
		apiManifest = parkedAPIServer
		api, _ = readManifest(root, apiManifest, apiServer) // it is only a hint
	}
	if err := addOverrides(root, &l, api, files); err != nil {
		return l, fmt.Errorf("%s: %w", root.Path(apiManifest), err)
	}
	for _, file := range files {
		if file.path != manifest && !slices.ContainsFunc(l.Clusters, func(c layout.Cluster) bool { return c.Spec.ClientPort == file.clientPort() }) {
			l.Notes = append(l.Notes, "Not covered: the etcd that "+local(root, file.path)+" runs. Check it separately, with --endpoints")
		}
	}
	return l, nil
}

// addOverrides adds the further clusters that the host's API server uses, and takes
// the host's own members of them from its manifests.
func addOverrides(root layout.Root, l *layout.Layout, api process, files []etcdFile) error {
	own := hostsOf(l.SelfPeerURLs)
	hosts := slices.Concat(own, hostsOf(l.Clusters[0].Endpoints))
	// localhost is left alone only where it is this host, and one of the main cluster's.
	var localhost string
	if root != "" || len(own) == 0 {
		localhost = cmp.Or(append(own, api.settings["advertise-address"])...)
	}
	var all overrides
	if err := all.add(api, localhost); err != nil || len(all) == 0 {
		return err
	}
	if fallbacks := l.Clusters[0].Fallbacks; fallbacks != nil {
		hosts = append(hosts, hostsOf(fallbacks())...)
	}
	for _, file := range files {
		advertised, _ := file.settings.URLs("advertise-client-urls") // without them it is not covered, and says so
		hosts = append(hosts, hostsOf(advertised)...)
		for _, o := range all {
			if o.besideMain() && o.port() == file.clientPort() {
				hosts = append(hosts, hostsOf(o.urls())...) // they may be a load balancer's
			}
		}
	}
	all.include(context.Background(), l, hosts)

	for i := 1; i < len(l.Clusters); i++ {
		cluster := &l.Clusters[i]
		var member process
		if at := slices.IndexFunc(files, func(f etcdFile) bool { return f.clientPort() == cluster.Spec.ClientPort }); at >= 0 {
			member = files[at].process
		}
		peers, _ := member.settings.URLs("initial-advertise-peer-urls") // its machine will lead to it
		l.SelfPeerURLs = append(l.SelfPeerURLs, peers...)
		pattern, _ := layout.ParseEndpoint(cluster.Endpoints[0])
		cluster.Fallbacks = func() []string {
			urls := slices.Concat(peers, member.settings.InitialPeers(), root.RecordedPeers(member.hostPath("data-dir")))
			if main := l.Clusters[0].Fallbacks; main != nil {
				urls = append(urls, main()...)
			}
			return pattern.OnHosts(urls)
		}
	}
	return nil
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

func isLocalhost(url string) bool {
	endpoint, _ := layout.ParseEndpoint(url)
	return endpoint.Localhost()
}
