package controller

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/quorate-etcd/quorate/internal/controlplane"
)

// Credentials are read again after credentialLife, or after suspectCredentialLife
// if some member could not be read with them.
const (
	credentialLife        = 10 * time.Minute
	suspectCredentialLife = 30 * time.Second
)

// connect gives the worker a session, with credentials that are up to date if it can.
func (w *worker) connect(ctx context.Context) error {
	life := credentialLife
	if w.blind || w.rejected {
		life = min(suspectCredentialLife, w.Interval)
	}
	switch {
	case w.controlPlane == nil:
		if err := w.open(ctx); err != nil {
			return err
		}
	case time.Since(w.opened) > life || w.plane.outdated():
		// The API server may be down, or a certificate written and its key not yet.
		if err := w.open(ctx); err != nil {
			w.report.state(notice{
				object: w.plane.home(), warning: true, reason: reasonFailed, topic: "credentials",
				message: "Cannot read etcd's credentials again, so the old ones stay in use: " + err.Error(),
			})
		}
	}
	if w.session == nil {
		w.session = w.controlPlane.Open("quorate controller", w.probeTimeout)
		w.session.NoWait = true
	}
	return nil
}

// open replaces the control plane, or fails and leaves it as it was.
func (w *worker) open(ctx context.Context) error {
	w.opened = time.Now()
	cp, err := w.plane.open(ctx)
	if err != nil {
		return err
	}
	w.disconnect()
	w.controlPlane = cp
	if cp.Notes != nil {
		notes := cp.Notes()
		for _, note := range notes {
			if !slices.Contains(w.notes, note) {
				w.report.log.Warn(note)
			}
		}
		w.notes = notes
	}
	return nil
}

func (w *worker) disconnect() {
	if w.session != nil {
		w.session.Close()
		w.session = nil
	}
}

// credentialFiles lists the certificates and keys that a control plane was opened with.
func credentialFiles(cp *controlplane.ControlPlane) []string {
	var paths []string
	for _, conn := range cp.Connections {
		paths = append(paths, conn.CAFile, conn.CertificateFile, conn.KeyFile)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// fileVersions holds a hash of each file's content, by its path.
type fileVersions map[string][sha256.Size]byte

func versionsOf(paths []string) fileVersions {
	versions := fileVersions{}
	for _, path := range paths {
		content, _ := os.ReadFile(path) // opening the control plane will say what is wrong
		versions[path] = sha256.Sum256(content)
	}
	return versions
}

// checkMounts fails if a file that is mounted by itself has been replaced on its host.
// The mount goes on showing the old one, until the container is started again.
func checkMounts(paths []string) error {
	for _, path := range paths {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil && stat.Nlink == 0 {
			return fmt.Errorf("%s was replaced on the host, and only a restart of this container can read the new file", path)
		}
	}
	return nil
}
