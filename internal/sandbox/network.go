package sandbox

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"syscall"
)

const localhost = "127.0.0.1"

// All ports are below the ephemeral range, where an outgoing connection could
// take a stopped member's port, and away from those of a real etcd.
const (
	claimPort       = 12378
	firstClientPort = 12379

	firstBlock = 20000
	blockSize  = 100
	blocks     = 120
)

// network is a claim on either a /24 of loopback addresses or a block of ports
// on 127.0.0.1. The claim is a listening socket, so it excludes other processes
// and ends with this one.
type network struct {
	shared bool
	claim  net.Listener

	mu   sync.Mutex
	used int
}

func claimNetwork(shared bool) (*network, error) {
	var err error
	for range 1000 {
		host, port := fmt.Sprintf("127.%d.%d.254", 16+rand.IntN(224), rand.IntN(256)), claimPort
		if shared {
			host, port = localhost, firstBlock+blockSize*rand.IntN(blocks)
		}
		var claim net.Listener
		if claim, err = listen(host, port); err == nil {
			return &network{shared: shared, claim: claim}, nil
		}
		shared = shared || errors.Is(err, syscall.EADDRNOTAVAIL)
	}
	return nil, fmt.Errorf("finding free loopback addresses: %w", err)
}

func (n *network) nextAddress() (string, error) {
	if n.shared {
		return localhost, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	ip := n.base().IP.To4()
	if n.used++; n.used >= int(ip[3]) {
		return "", errors.New("the sandbox has run out of addresses")
	}
	return net.IPv4(ip[0], ip[1], ip[2], byte(n.used)).String(), nil
}

// port returns the wanted port or, on a shared address, a free one of the block.
func (n *network) port(wanted int) (int, error) {
	if !n.shared {
		return wanted, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.used++; n.used < blockSize; n.used++ {
		port := n.base().Port + n.used
		if l, err := listen(localhost, port); err == nil {
			return port, l.Close()
		}
	}
	return 0, errors.New("the sandbox has run out of ports")
}

func (n *network) base() *net.TCPAddr { return n.claim.Addr().(*net.TCPAddr) }

func (n *network) release() error {
	if err := n.claim.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func listen(host string, port int) (net.Listener, error) {
	return net.Listen("tcp4", net.JoinHostPort(host, strconv.Itoa(port)))
}
