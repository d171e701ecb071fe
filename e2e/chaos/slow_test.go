//go:build e2e

package chaos

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// slowProxy listens for connections to pass on to an address, and delays the
// replies. It stands in for netem, which not every kernel has.
func slowProxy(t *testing.T, address string, delay time.Duration) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	sandboxtest.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relaySlowly(client, address, delay)
		}
	}()
	return listener
}

func relaySlowly(client net.Conn, address string, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp4", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 1024)
	go func() {
		defer close(inFlight)
		for {
			data := make([]byte, 32<<10)
			n, err := server.Read(data)
			if err != nil {
				return
			}
			inFlight <- packet{data[:n], time.Now().Add(delay)}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = client.Write(p.data) // If the client has gone, the copy above ends the relay.
	}
}
