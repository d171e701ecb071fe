package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/quorate-etcd/quorate/internal/backup/store"
)

// What to do about a place that is not on this machine.
const (
	uploadAfterwards = "For S3, use quorate backup save. Otherwise save to a local file, and upload it with your own tool, such as scp"
	useBackupTo      = "For S3, use --backup-to"
	downloadFirst    = "Copy it to this machine with your own tool, such as scp, and give that path"
	mountIt          = "A store is a directory, which may be a mount, or s3://BUCKET/PREFIX. For another S3 server than AWS, add --s3-endpoint"
	giveAPath        = "Give a path on this machine"
)

// checkLocal rejects a URL, scp's HOST:PATH and an unexpanded ~. Each is a valid
// relative path, so the command would succeed and write where nobody looks.
func checkLocal(path, remedy string) error {
	if strings.HasPrefix(path, "~/") || path == "~" {
		return fmt.Errorf("the shell did not expand the ~ in %s: write $HOME instead", path)
	}
	// What follows is left out, since a URL can hold a password or a signature.
	place := regexp.MustCompile(`^[\w.@-]+://|^[\w.@+-]+:+/|^[\w.-]+@[\w.-]+:`).FindString(path)
	switch strings.ToLower(place) {
	case "":
		return nil
	case "file://", "file:/":
		remedy = "Leave out " + place
	}
	return fmt.Errorf("%s... is not a local path. %s", place, remedy)
}

// checkStore is checkLocal for a place that may also be in S3.
func checkStore(location, remedy string) error {
	if store.IsS3(location) {
		return nil
	}
	if location == "-" {
		return errors.New("a snapshot is verified on disk, so it cannot pass through standard input or output")
	}
	return checkLocal(location, remedy)
}

// isDirectory reports whether path is a directory, or is written as one.
func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || strings.HasSuffix(path, "/") || strings.HasSuffix(path, "/.")
}
