package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// What to do about a place that is not on this machine.
const (
	uploadAfterwards = "Save to a local file or directory. Then upload the snapshot with your own tool, such as aws s3 cp or scp"
	downloadFirst    = "Copy it to this machine with your own tool, such as aws s3 cp or scp, and give that path"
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
	return fmt.Errorf("%s... is not a local path, and quorate uses only local files. %s", place, remedy)
}

// isDirectory reports whether path is a directory, or is written as one.
func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || strings.HasSuffix(path, "/") || strings.HasSuffix(path, "/.")
}
