// Package kube is quorate's access to a Kubernetes API server: it reads Nodes
// as machines, and reaches etcd through port-forward where it cannot be dialled.
// It writes nothing but Events.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNoKubeconfig means that none of kubectl's usual places holds a kubeconfig.
var ErrNoKubeconfig = errors.New("no kubeconfig found")

// loginTimeout bounds the first request of a kubeconfig with a credential
// plugin, which may be waiting for a person at a browser.
const loginTimeout = 2 * time.Minute

// LoadConfig reads a kubeconfig as kubectl does. Without a path it tries
// $KUBECONFIG, ~/.kube/config and the Pod's service account; without a context,
// the current one.
func LoadConfig(path, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	rules.MigrationRules = nil // they would write to the home directory
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && path == "":
		return nil, ErrNoKubeconfig
	case clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("kubeconfig %s selects no cluster: set its current-context, or give --context", path)
	case err != nil:
		return nil, fmt.Errorf("read kubeconfig: %w", err)
	}
	return config, nil
}

// LoadHostConfig reads a kubeconfig of a host that may be mounted elsewhere.
// locate turns the file's path, and the paths within it, into local ones.
func LoadHostConfig(hostPath string, locate func(hostPath string) string) (*rest.Config, error) {
	file, err := clientcmd.LoadFromFile(locate(hostPath))
	if err != nil {
		return nil, fmt.Errorf("read kubeconfig %s: %w", locate(hostPath), err)
	}
	for _, user := range file.AuthInfos {
		if user.Exec != nil {
			// Nobody chose this file, so it does not get to start programs.
			return nil, fmt.Errorf("kubeconfig %s runs a credential plugin: name it with --kubeconfig to allow that", locate(hostPath))
		}
	}
	for _, reference := range clientcmd.GetConfigFileReferences(file) {
		if *reference == "" {
			continue
		}
		if !filepath.IsAbs(*reference) {
			*reference = filepath.Join(filepath.Dir(hostPath), *reference)
		}
		*reference = locate(*reference)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read kubeconfig %s: %w", locate(hostPath), err)
	}
	return config, nil
}

// coreCodecs knows the core API group alone, and is built on first use to keep
// it out of process start-up.
var coreCodecs = sync.OnceValues(func() (runtime.NegotiatedSerializer, error) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, fmt.Errorf("register Kubernetes types: %w", err)
	}
	return serializer.NewCodecFactory(scheme).WithoutConversion(), nil
})

// Client reads from one API server. Its reads are consistent, and none is
// retried: an API server whose etcd is in trouble hangs, and quorate has to get
// on without it.
type Client struct {
	config   *rest.Config
	rest     *rest.RESTClient
	timeout  time.Duration
	loggedIn atomic.Bool
}

// NewClient returns a client whose reads give up after timeout. It makes no
// connection yet.
func NewClient(config *rest.Config, timeout time.Duration) (*Client, error) {
	codecs, err := coreCodecs()
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = codecs
	// Pods and Nodes are read in every round, and are far cheaper to decode this way.
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = "quorate"
	config.WarningHandler = rest.NoWarnings{}
	config.QPS = -1 // a few reads a round; throttling them would only delay a repair
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("credentials for the API server at %s: %w", config.Host, err)
	}
	c := &Client{config: config, rest: client, timeout: timeout}
	c.loggedIn.Store(config.ExecProvider == nil)
	return c, nil
}

// Nodes implements [NodeLister].
func (c *Client) Nodes(ctx context.Context, label string) ([]corev1.Node, error) {
	var list corev1.NodeList
	err := c.list(ctx, c.rest.Get().Resource("nodes").Param("labelSelector", label), &list)
	return list.Items, err
}

// NodesNamed lists the Node of that name, if there is one. Unlike reading it, that
// takes no more than the right to list.
func (c *Client) NodesNamed(ctx context.Context, name string) ([]corev1.Node, error) {
	var list corev1.NodeList
	selector := fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	err := c.list(ctx, c.rest.Get().Resource("nodes").Param("fieldSelector", selector), &list)
	return list.Items, err
}

// SystemPods lists the Pods of kube-system that a label selector picks.
func (c *Client) SystemPods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	var list corev1.PodList
	request := c.rest.Get().Namespace(metav1.NamespaceSystem).Resource("pods").Param("labelSelector", selector)
	err := c.list(ctx, request, &list)
	return list.Items, err
}

type objectList interface {
	runtime.Object
	metav1.ListInterface
}

// list fails unless the answer is whole. An API server splits a list only on
// request, but a proxy before it may do as it likes.
func (c *Client) list(ctx context.Context, request *rest.Request, into objectList) error {
	err := c.read(ctx, request, into)
	if err == nil && into.GetContinue() != "" {
		return fmt.Errorf("the API server at %s gave only part of a list", c.config.Host)
	}
	return err
}

// SystemConfigMap returns the data of a ConfigMap of kube-system.
func (c *Client) SystemConfigMap(ctx context.Context, name string) (map[string]string, error) {
	var configMap corev1.ConfigMap
	err := c.read(ctx, c.rest.Get().Namespace(metav1.NamespaceSystem).Resource("configmaps").Name(name), &configMap)
	return configMap.Data, err
}

func (c *Client) read(ctx context.Context, request *rest.Request, into runtime.Object) error {
	timeout := c.timeout
	if !c.loggedIn.Load() {
		timeout = loginTimeout
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := request.MaxRetries(0).Do(bounded).Into(into)
	c.loggedIn.Store(true)
	if err == nil {
		return nil
	}
	if ctx.Err() == nil && bounded.Err() != nil {
		// Not wrapped: the caller's own deadline has not passed.
		return fmt.Errorf("the API server at %s did not answer within %s", c.config.Host, timeout)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the request's URL adds nothing
	}
	return fmt.Errorf("the API server at %s: %w", c.config.Host, err)
}
