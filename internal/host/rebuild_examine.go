package host

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/quorate-etcd/quorate/internal/datadir"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/seq"
)

func (e *instance) place() datadir.Place {
	if e.logApart() {
		return datadir.Place{DataDir: e.dataDir, WALDir: e.walDir}
	}
	return datadir.Place{DataDir: e.dataDir}
}

func (e *instance) examine(ctx context.Context) (found examined, err error) {
	if found.Host, err = e.describe(ctx); err != nil || e.kind == membership.PlatformService {
		return found, err
	}
	if e.walDir != "" && !e.logApart() && filepath.Clean(e.walDir) != filepath.Join(e.memberDir(), "wal") {
		return found, fmt.Errorf("its wal-dir, %s, is in an unusual place inside %s. Move it out of there", e.walDir, e.memberDir())
	}
	if err := e.checkCertificates(); err != nil {
		return found, err
	}
	x := &found.Examination
	if x.Disk, err = e.place().Examine(ctx); err != nil {
		return found, err
	}
	if x.Aside = e.asideDirs(); len(x.Disk.Members) == 0 && len(x.Aside) > 0 {
		former, _ := datadir.Place{DataDir: x.Aside[0]}.Examine(ctx) // they are only a lead
		x.FormerMembers = former.Members
	}
	assigned, err := net.InterfaceAddrs()
	x.IPs = seq.Map(assigned, func(a net.Addr) string { ip, _, _ := strings.Cut(a.String(), "/"); return ip })
	kubernetes := e.kubernetes()
	x.APIServer, x.Undo = kubernetes.usesEtcd, append(e.undoFence(), kubernetes.undoStop()...)
	return found, err
}

// asideDirs lists where [instance.moveMember] has put data, newest first.
func (e *instance) asideDirs() (dirs []string) {
	dir, err := filepath.EvalSymlinks(e.dataDir)
	if err != nil {
		dir = e.dataDir
	}
	const mark = ".before-" + occasion + "-"
	for _, lead := range []string{dir + mark, filepath.Join(dir, "data"+mark)} {
		entries, _ := os.ReadDir(filepath.Dir(lead)) // then there are none to tell of
		for _, entry := range entries {
			if path := filepath.Join(filepath.Dir(lead), entry.Name()); entry.IsDir() && strings.HasPrefix(path, lead) {
				dirs = append(dirs, path)
			}
		}
	}
	date := func(path string) string { return path[strings.LastIndex(path, mark):] }
	slices.SortFunc(dirs, func(a, b string) int { return strings.Compare(date(b), date(a)) })
	return dirs
}

// checkCertificates fails if etcd is to move to an address for which it has no
// certificate. One that cannot be read from here is left to etcd.
func (e *instance) checkCertificates() error {
	addresses := e.target.Addresses
	if len(addresses) == 0 || membership.IsLocalHost(addresses[0]) || len(e.peerURLs()) == 0 || e.target.advertisedBy(e) {
		return nil
	}
	for _, file := range []string{e.settings["peer-cert-file"], e.settings["cert-file"]} {
		data, _ := os.ReadFile(e.root.Path(file)) // as above
		block, _ := pem.Decode(data)
		if block == nil {
			continue
		}
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil && cert.VerifyHostname(addresses[0]) != nil {
			return fmt.Errorf("its member is to move to %s, but the certificate %s is not for that address. Issue a new one first", addresses[0], file)
		}
	}
	return nil
}
