package layout

import (
	"encoding/json"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
)

// RecordedPeers returns the peer URLs in the data directory of a stopped member.
// With that member and the API server both down, nothing else on the host says
// where the others are. They are only places to look, so a directory that is
// missing, damaged or in use just gives none.
func (r Root) RecordedPeers(dataDir string) (urls []string) {
	if dataDir == "" {
		return nil
	}
	// bbolt panics on a damaged file, and faults on a truncated one.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()

	db, err := bbolt.Open(r.Path(dataDir+"/member/snap/db"), 0, &bbolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if err != nil {
		return nil
	}
	defer db.Close()
	_ = db.View(func(tx *bbolt.Tx) error {
		members := tx.Bucket([]byte("members"))
		if members == nil {
			return nil
		}
		return members.ForEach(func(_, value []byte) error {
			var member struct {
				PeerURLs []string `json:"peerURLs"`
			}
			err := json.Unmarshal(value, &member)
			urls = append(urls, member.PeerURLs...)
			return err
		})
	})
	return urls
}
