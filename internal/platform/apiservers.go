package platform

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/quorate-etcd/quorate/internal/kube"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

// apiHeadStart is how long the way that worked last has before the others are tried.
const apiHeadStart = 500 * time.Millisecond

// apiServers is a [layout.API] and a [kube.Forwarder] over every known way to the
// Kubernetes API. A host's kubeconfig often names the host's own API server,
// which stops working the moment that the host's member leaves.
type apiServers struct {
	timeout time.Duration
	// peerPort, if set, allows the other machines' API servers to be tried.
	peerPort int
	// unusable says why there are no ways, if there are none.
	unusable error

	mu   sync.Mutex
	ways []*apiWay // best first
}

type apiWay struct {
	config *rest.Config
	client *kube.Client
	peer   bool
}

// chosenAPI is the one way that the operator named, or kubectl's default.
func chosenAPI(opts Options, timeout time.Duration) (*apiServers, error) {
	if opts.apiDown != nil {
		return &apiServers{unusable: opts.apiDown}, nil //nolint:nilerr // every listing reports it
	}
	config := opts.REST
	if config == nil {
		var err error
		if config, err = kube.LoadConfig(opts.Kubeconfig, opts.Context); err != nil {
			return nil, err
		}
	}
	a := &apiServers{timeout: timeout}
	return a, a.add(config, false)
}

// hostAPI has a way for each of the host's own kubeconfigs that can be read, and
// one to its own API server, unless the host is only a mounted disk.
func hostAPI(root layout.Root, l layout.Layout, timeout time.Duration) *apiServers {
	a := &apiServers{timeout: timeout, peerPort: l.APIPort}
	for _, path := range l.Kubeconfigs {
		if !root.Has(path) {
			continue
		}
		config, err := kube.LoadHostConfig(path, root.Path)
		if err == nil {
			err = a.add(config, false)
		}
		a.unusable = cmp.Or(a.unusable, err)
	}
	if a.unusable == nil {
		a.unusable = fmt.Errorf("the host has no %s; give --kubeconfig", strings.Join(l.Kubeconfigs, " or "))
	}
	// A load balancer may go on choosing an API server whose etcd is dead, and the
	// other machines are known only from a list of Nodes.
	if root == "" && len(l.SelfPeerURLs) > 0 {
		a.addPeers([]membership.Machine{{Addresses: []string{membership.ParseAddress(l.SelfPeerURLs[0]).Host}}})
	}
	return a
}

func (a *apiServers) add(config *rest.Config, peer bool) error {
	client, err := kube.NewClient(config, a.timeout)
	if err == nil {
		a.ways = append(a.ways, &apiWay{config, client, peer})
	}
	return err
}

// addPeers adds the machines' own API servers, with the credentials that have
// just worked. Each has to show the cluster CA's certificate for "kubernetes".
func (a *apiServers) addPeers(machines []membership.Machine) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.peerPort == 0 || len(a.ways) == 0 || a.ways[0].config.Insecure {
		return
	}
	for _, m := range machines {
		if len(m.Addresses) == 0 {
			continue
		}
		config := rest.CopyConfig(a.ways[0].config)
		config.Host, config.ServerName = "https://"+net.JoinHostPort(m.Addresses[0], strconv.Itoa(a.peerPort)), "kubernetes"
		if !slices.ContainsFunc(a.ways, func(w *apiWay) bool { return w.config.Host == config.Host }) {
			_ = a.add(config, true) // the same credentials made a client before
		}
	}
}

func (a *apiServers) known() []*apiWay {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.ways)
}

func (a *apiServers) prefer(way *apiWay) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ways = slices.Insert(slices.DeleteFunc(a.ways, func(w *apiWay) bool { return w == way }), 0, way)
}

// host is the URL of the best way, or "".
func (a *apiServers) host() string {
	if ways := a.known(); len(ways) > 0 {
		return ways[0].config.Host
	}
	return ""
}

// sharesCA is false only if both are known to trust different authorities.
func (a *apiServers) sharesCA(b *apiServers) bool {
	ca := func(of *apiServers) []byte {
		for _, way := range of.known() {
			if config := rest.CopyConfig(way.config); rest.LoadTLSFiles(config) == nil {
				return bytes.TrimSpace(config.CAData)
			}
		}
		return nil
	}
	ours, theirs := ca(a), ca(b)
	return len(ours) == 0 || len(theirs) == 0 || bytes.Equal(ours, theirs)
}

// ask reads by the best way, and by all the others at once if that one fails or
// is slow. Should all fail, the error is a refusal if there was one, since some
// reads are optional, and otherwise the best way's.
func ask[T any](ctx context.Context, a *apiServers, read func(context.Context, *kube.Client) (T, error)) (T, error) {
	type reply struct {
		way   *apiWay
		value T
		err   error
	}
	best := reply{err: a.unusable}
	ways := a.known()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies, failed := make(chan reply, len(ways)), make(chan struct{})
	for i, way := range ways {
		go func() {
			if i > 0 {
				select {
				case <-failed:
				case <-time.After(apiHeadStart):
				case <-ctx.Done():
					replies <- reply{way: way, err: ctx.Err()}
					return
				}
			}
			value, err := read(ctx, way.client)
			replies <- reply{way, value, err}
		}()
	}
	for range ways {
		r := <-replies
		if r.err == nil || apierrors.IsNotFound(r.err) {
			a.prefer(r.way)
			return r.value, r.err
		}
		forbidden := apierrors.IsForbidden(r.err)
		if forbidden || r.way == ways[0] && !apierrors.IsForbidden(best.err) {
			best = r
		}
		if r.way == ways[0] {
			if forbidden && !slices.ContainsFunc(ways[1:], func(w *apiWay) bool { return !w.peer }) {
				break // a peer would refuse the same credentials
			}
			close(failed)
		}
	}
	return best.value, best.err
}

// Nodes implements [layout.API].
func (a *apiServers) Nodes(ctx context.Context, label string) ([]corev1.Node, error) {
	return ask(ctx, a, func(ctx context.Context, c *kube.Client) ([]corev1.Node, error) { return c.Nodes(ctx, label) })
}

// NodesNamed implements [layout.API].
func (a *apiServers) NodesNamed(ctx context.Context, name string) ([]corev1.Node, error) {
	return ask(ctx, a, func(ctx context.Context, c *kube.Client) ([]corev1.Node, error) { return c.NodesNamed(ctx, name) })
}

// SystemPods implements [layout.API].
func (a *apiServers) SystemPods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	return ask(ctx, a, func(ctx context.Context, c *kube.Client) ([]corev1.Pod, error) { return c.SystemPods(ctx, selector) })
}

// SystemConfigMap implements [layout.API].
func (a *apiServers) SystemConfigMap(ctx context.Context, name string) (map[string]string, error) {
	return ask(ctx, a, func(ctx context.Context, c *kube.Client) (map[string]string, error) {
		return c.SystemConfigMap(ctx, name)
	})
}

// PortForward implements [kube.Forwarder], by the way that answered last.
func (a *apiServers) PortForward(ctx context.Context, pod string, port int) (net.Conn, error) {
	ways := a.known()
	if len(ways) == 0 {
		return nil, a.unusable
	}
	return ways[0].client.PortForward(ctx, pod, port)
}

// emptyAPI is a cluster with nothing in it, from which a platform discovers its
// defaults.
type emptyAPI struct{}

func (emptyAPI) Nodes(context.Context, string) ([]corev1.Node, error)      { return nil, nil }
func (emptyAPI) NodesNamed(context.Context, string) ([]corev1.Node, error) { return nil, nil }
func (emptyAPI) SystemPods(context.Context, string) ([]corev1.Pod, error)  { return nil, nil }

func (emptyAPI) SystemConfigMap(context.Context, string) (map[string]string, error) {
	return map[string]string{}, nil
}
