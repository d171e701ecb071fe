package layout_test

import (
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
)

func FuzzSettings(f *testing.F) {
	f.Add("export ETCD_NAME='a b' # c\nETCD_INITIAL_CLUSTER=a=https://[::1]:2380,b=http://b:2380")
	f.Add("--name\ncp-1\n-initial-cluster a=https://[fe80::1%25eth0]:2380\n--")
	f.Add("--initial-cluster=a=http://[::%25\x80]:1")
	f.Fuzz(func(t *testing.T, text string) {
		settings := layout.ReadEnvironmentFile(document.File{Data: []byte(text)})
		settings.SetFlags(strings.Split(text, "\n"))
		for _, url := range settings.InitialPeers() {
			peer, ok := layout.ParseEndpoint(url)
			if again, _ := layout.ParseEndpoint(peer.String()); ok && again != peer {
				t.Errorf("%q was read as %+v, and its own spelling as %+v", url, peer, again)
			}
		}
	})
}
