package sandboxtest

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// Fetch returns the body of a page, or an error unless its status is 200. config
// may be nil.
func Fetch(t testing.TB, url string, config *tls.Config) (string, error) {
	request, err := http.NewRequestWithContext(Context(t), http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	reply, err := new(http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, body)
	}
	return string(body), err
}

// WaitPeerMissed waits until the member at clientURL has noticed that a peer is
// gone. Until then etcd's own checks count that peer as working.
func WaitPeerMissed(t testing.TB, clientURL string, config *tls.Config, peer membership.MemberID) {
	t.Helper()
	inactive := regexp.MustCompile(`(?m)^etcd_network_active_peers\{Local="\w+",Remote="` + peer.String() + `"\} 0$`)
	Eventually(t, fmt.Sprintf("%s to miss %s", clientURL, peer), func() error {
		metrics, err := Fetch(t, clientURL+"/metrics", config)
		if err == nil && !inactive.MatchString(metrics) {
			err = errors.New("it is still an active peer")
		}
		return err
	})
}
