package controller

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/quorate-etcd/quorate/internal/membership"
)

const (
	addressBookName    = "members.json"
	addressBookVersion = 1
)

// An addressBook holds where the members were last seen. It is used only to find them
// while there is no list of Nodes, and then nothing is changed.
type addressBook struct {
	clusters map[string][]membership.Member
	// path is empty if the book does not outlast the process.
	path  string
	saved []byte
	log   *slog.Logger
}

type storedBook struct {
	Version  int                       `json:"version"`
	Clusters map[string][]storedMember `json:"clusters"`
}

type storedMember struct {
	ID         membership.MemberID `json:"id"`
	Name       string              `json:"name"`
	PeerURLs   []string            `json:"peerURLs"`
	ClientURLs []string            `json:"clientURLs"`
}

// openAddressBook fails if it could not be saved in dir. A book that cannot be read
// is only written anew.
func openAddressBook(dir string, log *slog.Logger) (*addressBook, error) {
	b := &addressBook{log: log}
	if dir == "" {
		return b, nil
	}
	b.path = filepath.Join(dir, addressBookName)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = os.WriteFile(b.draft(), nil, 0o600)
	}
	if err == nil {
		err = os.Remove(b.draft())
	}
	if err != nil {
		return nil, fmt.Errorf("--state-dir: %w", err)
	}
	if err := b.load(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("the stored addresses of the members are ignored", "file", b.path, "error", err)
	}
	return b, nil
}

func (b *addressBook) draft() string { return b.path + ".new" }

func (b *addressBook) load() error {
	data, err := os.ReadFile(b.path)
	if err != nil {
		return err
	}
	var stored storedBook
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Version != addressBookVersion {
		return fmt.Errorf("its version is %d, and this quorate reads %d", stored.Version, addressBookVersion)
	}
	b.clusters = map[string][]membership.Member{}
	for name, members := range stored.Clusters {
		for _, m := range members {
			b.clusters[name] = append(b.clusters[name], membership.Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs})
		}
	}
	return nil
}

// update takes the member lists that a quorum has confirmed.
func (b *addressBook) update(view *membership.View) {
	for _, c := range view.Clusters {
		if c.QuorumState != membership.HasQuorum {
			continue
		}
		if b.clusters == nil {
			b.clusters = map[string][]membership.Member{}
		}
		var members []membership.Member
		for _, m := range c.Members {
			members = append(members, m.Member)
		}
		b.clusters[c.Spec.Name] = members
	}
	if b.path == "" || b.clusters == nil {
		return
	}
	if err := b.save(); err != nil {
		b.log.Warn("cannot store the addresses of the members", "error", err)
	}
}

func (b *addressBook) save() error {
	stored := storedBook{Version: addressBookVersion, Clusters: map[string][]storedMember{}}
	for name, members := range b.clusters {
		for _, m := range members {
			stored.Clusters[name] = append(stored.Clusters[name], storedMember{m.ID, m.Name, m.PeerURLs, m.ClientURLs})
		}
	}
	data, err := json.Marshal(stored)
	if err != nil || bytes.Equal(data, b.saved) {
		return err
	}
	if err := os.WriteFile(b.draft(), data, 0o600); err != nil {
		return err
	}
	if err := os.Rename(b.draft(), b.path); err != nil {
		return err
	}
	b.saved = data
	return nil
}
