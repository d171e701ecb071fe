//go:build bench

package speed

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/quorate-etcd/quorate/e2e/rig"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// A laptop is a network namespace whose one link leads to the sandboxes' addresses.
// Each packet on that link is held back, so TCP's handshake takes a round trip too.
// Not every kernel has netem, so the link is two TUN devices and this process.
type laptop struct{ pid string }

func newLaptop(t *testing.T, roundTrip time.Duration) laptop {
	holder := exec.Command("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity")
	st.Spawn(t, holder).WaitForStdout("ready")
	l := laptop{strconv.Itoa(holder.Process.Pid)}

	near, far := openTUN(t, "near"), openTUN(t, "far")
	rig.Configure(t, fmt.Sprintf(`echo 1 >/proc/sys/net/ipv4/conf/near/route_localnet
		ip link set near up
		ip route add 192.0.2.1 dev near
		ip link set far netns %[1]s
		nsenter --target %[1]s --net sh -ec 'echo 1 >/proc/sys/net/ipv4/conf/far/route_localnet
			ip address add 192.0.2.1 dev far
			ip link set far up
			ip route add 127.0.0.0/8 dev far'`, l.pid))
	go carry(near, far, roundTrip/2)
	go carry(far, near, roundTrip/2)
	return l
}

// run returns the command as run on the laptop.
func (l laptop) run(cmd *exec.Cmd) *exec.Cmd {
	there := exec.Command("nsenter", append([]string{"--target", l.pid, "--net"}, cmd.Args...)...)
	there.Env = cmd.Env
	return there
}

// openTUN makes a device that lasts until the end of the test.
func openTUN(t *testing.T, name string) *os.File {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	st.Check(t, err)
	request, err := unix.NewIfreq(name)
	st.Check(t, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	st.Check(t, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	device := os.NewFile(uintptr(fd), name)
	t.Cleanup(func() { _ = device.Close() })
	return device
}

// carry passes packets on, in order and each after the delay, until from is closed.
func carry(from, to *os.File, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 4096)
	defer close(packets)
	go func() {
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // TCP sends a lost one again
		}
	}()
	for {
		data := make([]byte, 1500)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		packets <- packet{data[:n], time.Now().Add(delay)}
	}
}
