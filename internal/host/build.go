package host

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// Build tells this build of quorate from others. It is the same on every platform for
// one commit; a build from changed or unknown sources is known only by its bytes.
var Build = sync.OnceValues(func() (string, error) {
	if info, ok := debug.ReadBuildInfo(); ok {
		settings := map[string]string{}
		for _, s := range info.Settings {
			settings[s.Key] = s.Value
		}
		if settings["vcs.modified"] == "false" {
			return settings["vcs.revision"], nil
		}
		if info.Main.Sum != "" { // from go install
			return info.Main.Version, nil
		}
	}
	program, err := openSelf()
	if err != nil {
		return "", err
	}
	defer program.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, program)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
})

// openSelf opens the running program, on Linux even if its file has been replaced.
func openSelf() (*os.File, error) {
	if runtime.GOOS == "linux" {
		return os.Open("/proc/self/exe")
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}
