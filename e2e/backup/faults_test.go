//go:build e2e

package backup_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// grow adds so many megabytes to the main cluster.
func grow(t *testing.T, cp *sandbox.ControlPlane, megabytes int) {
	t.Helper()
	for i := range megabytes {
		put(t, cp.Main(), fmt.Sprint("large-", i), strings.Repeat("x", 1<<20))
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	cp, small, remote := startEtcd(t), inDirectory(smallDisk(t, "1m")), newBucket(t)
	_, recipient := newKey(t)
	kept, keptRemotely := []backup{small.save(t, cp)}, []backup{remote.save(t, cp)}

	// There is room for the snapshot, and none for its record.
	const page = 4096
	var disk syscall.Statfs_t
	st.Check(t, syscall.Statfs(small.location, &disk))
	small.write(t, "ballast", strings.Repeat("x", int(disk.Bavail)*page-int(kept[0].SizeBytes/page+1)*page))
	wantFailure(t, small.run(t, small.saveArgs(cp, "--keep", "1")...), "no backup of main was saved", "no space left on device")
	small.wantOnly(t, kept, "ballast")
	small.remove(t, "ballast")

	grow(t, cp, 2)
	for _, flags := range [][]string{{"--keep", "1"}, {"--keep", "1", "--encrypt-to", recipient}} {
		wantFailure(t, small.run(t, small.saveArgs(cp, flags...)...), "no backup of main was saved", "not enough", small.location)
		wantFailure(t, remote.with("TMPDIR="+small.location).run(t, remote.saveArgs(cp, flags...)...), "not enough", "TMPDIR")
	}
	small.wantOnly(t, kept)
	remote.wantOnly(t, keptRemotely)
}

func isSnapshot(r *http.Request) bool {
	return strings.HasSuffix(strings.TrimSuffix(r.URL.Path, ".age"), ".db")
}

func isLastPart(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" }

func isRecordUpload(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".json")
}

// when applies a fault to some requests, and passes the others on.
func when(matches func(*http.Request) bool, fault meddler) meddler {
	return func(w http.ResponseWriter, r *http.Request, onward http.Handler) {
		if matches(r) {
			fault(w, r, onward)
		} else {
			onward.ServeHTTP(w, r)
		}
	}
}

func cutHalfway(_ http.ResponseWriter, r *http.Request, onward http.Handler) {
	r.Body = io.NopCloser(io.LimitReader(r.Body, r.ContentLength/2))
	onward.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func loseTheReply(_ http.ResponseWriter, r *http.Request, onward http.Handler) {
	onward.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func refuse(status int, code, message string) meddler {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
	}
}

func flipABit(w http.ResponseWriter, r *http.Request, onward http.Handler) {
	reply := httptest.NewRecorder()
	onward.ServeHTTP(reply, r)
	reply.Body.Bytes()[reply.Body.Len()/2] ^= 1
	w.Header().Set("Last-Modified", reply.Header().Get("Last-Modified"))
	_, _ = reply.Body.WriteTo(w)
}

// hold returns a fault that stops a request until its sender gives up, and a
// function that waits for one.
func hold(t *testing.T) (fault meddler, wait func()) {
	held := make(chan struct{})
	announce := sync.OnceFunc(func() { close(held) })
	fault = func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		announce()
		<-r.Context().Done()
	}
	return fault, func() {
		select {
		case <-held:
		case <-st.Context(t).Done():
			t.Fatal("the request never came")
		}
	}
}

// wantNoParts ends the test if the upload of that snapshot has left parts in MinIO,
// which lists them only by the whole key.
func wantNoParts(t *testing.T, s store, urlPath string) {
	t.Helper()
	b := s.files.(bucket)
	for upload := range b.ListIncompleteUploads(st.Context(t), b.name, strings.TrimPrefix(urlPath, "/"+b.name+"/"), true) {
		t.Fatalf("an upload is left: %+v", upload)
	}
}

func TestFailedUploads(t *testing.T) {
	t.Parallel()
	cp := startEtcd(t)
	identity, recipient := newKey(t)
	earlier := newDirectory(t)
	old := earlier.save(t, cp)
	grow(t, cp, 18) // two parts
	// try runs a test on a bucket with one backup, which must still be all that it has.
	try := func(name string, test func(t *testing.T, s store)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, old := newBucket(t), old
			for _, name := range earlier.names(t) {
				s.write(t, name, earlier.read(t, name))
			}
			test(t, s)
			old.Path = s.location + "/" + old.File
			s.wantOnly(t, []backup{old})
		})
	}

	isDownload := func(r *http.Request) bool { return r.Method == http.MethodGet && isSnapshot(r) }
	for name, c := range map[string]struct {
		fault meddler
		flags []string
		says  string
	}{
		"cut":               {when(isLastPart, cutHalfway), nil, "cannot upload"},
		"cut and encrypted": {when(isLastPart, cutHalfway), []string{"--encrypt-to", recipient}, "cannot upload"},
		"the server's disk is full": {
			when(isLastPart, refuse(http.StatusInsufficientStorage, "XMinioStorageFull", "Storage backend has reached its minimum free drive threshold.")), nil, "minimum free drive",
		},
		"it reads back changed":        {when(isDownload, flipABit), nil, "SHA-256 is not the one"},
		"it may not be read back":      {when(isDownload, refuse(http.StatusForbidden, minio.AccessDenied, "Access Denied.")), nil, "denies access"},
		"the record's reply goes lost": {when(isRecordUpload, loseTheReply), nil, "cannot upload"},
	} {
		try(name, func(t *testing.T, s store) {
			var uploads sync.Map
			faulty := s.through(t, func(w http.ResponseWriter, r *http.Request, onward http.Handler) {
				if isSnapshot(r) {
					uploads.Store(r.URL.Path, true)
				}
				c.fault(w, r, onward)
			})
			result := faulty.run(t, s.saveArgs(cp, append(c.flags, "--keep", "1")...)...)
			wantFailure(t, result.Want(t, 1, "Nothing was pruned"), "no backup of main was saved", c.says)
			for path := range uploads.Range {
				wantNoParts(t, s, path.(string))
			}
		})
	}

	try("interrupted, while a second saver is refused", func(t *testing.T, s store) {
		fault, wait := hold(t)
		path := make(chan string, 1)
		saver := st.Spawn(t, s.through(t, when(isLastPart, func(w http.ResponseWriter, r *http.Request, onward http.Handler) {
			path <- r.URL.Path
			fault(w, r, onward)
		})).command(t, s.saveArgs(cp, "--keep", "1")...))
		wait()
		wantFailure(t, s.run(t, s.saveArgs(cp, "--keep", "1")...), "another backup is being saved", "Nothing was saved")
		saver.Signal(os.Interrupt)
		saver.Wait().Want(t, 5)
		wantNoParts(t, s, <-path)
	})

	t.Run("killed before its record", func(t *testing.T) {
		t.Parallel()
		s := newBucket(t)
		fault, wait := hold(t)
		saver := st.Spawn(t, s.through(t, when(isRecordUpload, fault)).command(t, s.saveArgs(cp)...))
		wait()
		saver.Kill()
		left := s.names(t)
		s.report(t, 2, "backup", "list", s.location, "--max-age", "1h").Finding(t, "backup-unfinished")
		want(t, "the lock and the snapshot", len(left), 2)
		s.wantOnly(t, []backup{s.save(t, cp, "--keep", "1", "--encrypt-to", recipient)}, left[1])
		s.run(t, "backup", "verify", s.location, "--identity", identity).Want(t, 0)
	})
}

func TestASaverThatHangsInADirectory(t *testing.T) {
	t.Parallel()
	cp, frozen, s := startEtcd(t), startEtcd(t), newDirectory(t)
	kept := s.save(t, cp)
	cmd := s.command(t, s.saveArgs(frozen, "--probe-timeout", "5m")...)
	st.Check(t, frozen.Main().Member("cp-1").Freeze())
	saver := st.Spawn(t, cmd)
	st.Eventually(t, "the lock", func() error {
		if !strings.Contains(st.ReadFile(t, "/proc/locks"), fmt.Sprintf(" WRITE %d ", cmd.Process.Pid)) {
			return errors.New("it is not held: " + saver.Output())
		}
		return nil
	})
	wantFailure(t, s.run(t, s.saveArgs(cp, "--keep", "1")...), "another backup is being saved", "Nothing was saved")

	saver.Kill()
	s.write(t, ".quorate-partial", "half a snapshot")
	s.wantOnly(t, []backup{kept}, ".quorate-lock", ".quorate-partial")
	s.wantOnly(t, []backup{kept, s.save(t, cp)})
}

func TestSaversThatStartTogether(t *testing.T) {
	inBothStores(t, func(t *testing.T, s store) {
		cp := startEtcd(t)
		all := []backup{s.save(t, cp)}
		var savers []*st.Program
		for range 4 {
			savers = append(savers, st.Spawn(t, s.command(t, s.saveArgs(cp, "--keep", "2", "-o", "json")...)))
		}
		for _, saver := range savers {
			var r report
			result := saver.Wait()
			result.JSON(t, &r)
			if result.Code != 0 {
				wantFailure(t, result, "another backup is being saved")
			}
			all = append(all, r.Result.Backups...)
		}
		slices.SortFunc(all, func(a, b backup) int { return b.Time.Compare(a.Time) })
		s.wantOnly(t, all[:min(len(all), 2)])
		s.run(t, "backup", "verify", s.location).Want(t, 0)
	})
}
