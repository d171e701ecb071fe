package etcdadmin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// A destination is where a client URL leads.
type destination struct {
	// host is what the server is called, in requests and in its certificate.
	host string
	// dial takes host.
	dial           DialFunc
	secure, socket bool
}

func (c *Cluster) destination(clientURL string) (destination, error) {
	if socket, ok := membership.ParseUnixSocket(clientURL); ok {
		if !slices.Contains(c.cfg.Endpoints, clientURL) {
			return destination{}, fmt.Errorf("%s is a socket on its own host; there, add it to --endpoints", clientURL)
		}
		d := destination{host: "localhost", dial: dialSocket(socket.Path), secure: socket.TLS, socket: true}
		if socket.TLS {
			d.host = path.Base(socket.Path) // as in etcdctl
		}
		return d, nil
	}
	u, err := url.Parse(clientURL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return destination{}, fmt.Errorf("%q is not an http or https URL", clientURL)
	}
	return destination{host: u.Host, dial: c.cfg.Dial, secure: u.Scheme == "https"}, nil
}

// dialSocket keeps only the text of a failure. Nothing says whose socket it was,
// so a refusal is no evidence against any member (rule 5).
func dialSocket(path string) DialFunc {
	return func(ctx context.Context, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		if err != nil {
			return nil, errors.New(err.Error())
		}
		return conn, nil
	}
}

// scheme is how a URL of this kind starts, with or without TLS.
func (d destination) scheme(secure bool) string {
	scheme := "http"
	if d.socket {
		scheme = "unix"
	}
	if secure {
		scheme += "s"
	}
	return scheme + "://"
}
