package host

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/quorate-etcd/quorate/internal/inventory"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// launchScript is the only shell text that ssh is given. It holds nothing of the user's.
//
//go:embed launch.sh
var launchScript string

// copyWanted is the script's request for the program. uname's words follow.
const copyWanted = "quorate-agent: send "

func overSSH(ssh inventory.SSH, destination string) launcher {
	return func(ctx context.Context) (*connection, error) {
		program, err := openSelf()
		if err != nil {
			return nil, err
		}
		defer program.Close()
		command, err := launchCommand(program)
		if err != nil {
			return nil, err
		}
		cmd := exec.Command("ssh", append(sshArgs(ssh, destination), command)...)
		// In a session of its own it is spared Ctrl-C, which stops a run between two steps.
		cmd.Dir, cmd.SysProcAttr = ssh.Dir, &syscall.SysProcAttr{Setsid: true}
		c, err := connect(cmd)
		if err == nil {
			err = c.greet(ctx, program)
		}
		if err != nil {
			return nil, fmt.Errorf("ssh %s: %w%s", destination, err, hint(err))
		}
		return c, nil
	}
}

// sshArgs puts the user's arguments between what they may not override and what they
// may: for each option, ssh takes the first value.
func sshArgs(ssh inventory.SSH, destination string) []string {
	args := []string{"-o", "BatchMode=yes", "-o", "RemoteCommand=none"}
	if ssh.User != "" {
		args = append(args, "-l", ssh.User)
	}
	return slices.Concat(args, ssh.Args,
		[]string{"-T", "-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=4", "--", destination})
}

func launchCommand(program *os.File) (string, error) {
	info, err := program.Stat()
	if err != nil {
		return "", err
	}
	build, err := Build()
	script := strings.Join(strings.Fields(regexp.MustCompile(`(?m)^#.*`).ReplaceAllString(launchScript, "")), " ")
	return shell.Command("sh", []string{"-c", script, "quorate", build, strconv.FormatInt(info.Size(), 10)}, ""), err
}

// greet waits for the agent, and sends the program if the machine asks for it.
func (c *connection) greet(ctx context.Context, program *os.File) error {
	defer context.AfterFunc(ctx, c.close)()
	// Only a login script can hang here: ssh itself notices a dead connection.
	login, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the login did not finish within %s", patience))
	defer cancel()
	stop := context.AfterFunc(login, c.close)
	line, err := c.expect(greeting, copyWanted)
	if stop(); err != nil {
		return c.why(login, err)
	}
	uname, wanted := strings.CutPrefix(line, copyWanted)
	if !wanted {
		return nil
	}
	if theirs, ours := goPlatform(uname), runtime.GOOS+"/"+runtime.GOARCH; theirs != ours {
		c.close()
		return fmt.Errorf("the machine is %s, so this quorate for %s cannot be copied to it. Install the same release of quorate there", theirs, ours)
	}
	if err = c.write(program); err == nil {
		_, err = c.expect(greeting)
	}
	if err != nil {
		return fmt.Errorf("running a copy of quorate: %w", c.why(ctx, err))
	}
	return nil
}

// goPlatform turns the words of uname -sm into Go's.
func goPlatform(uname string) string {
	system, cpu, _ := strings.Cut(strings.ToLower(uname), " ")
	names := map[string]string{"x86_64": "amd64", "aarch64": "arm64", "i686": "386", "armv6l": "arm", "armv7l": "arm", "loongarch64": "loong64"}
	return system + "/" + cmp.Or(names[cpu], cpu)
}

// throughSudo starts an agent on this machine, for a user who is not root.
func throughSudo(ctx context.Context) (*connection, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("sudo", "-n", self, AgentCommand)
	// It is spared Ctrl-C too, but keeps the terminal by which sudo remembers a password.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c, err := connect(cmd)
	if err == nil {
		err = c.greet(ctx, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%w. To act on this machine's etcd, run quorate as root", err)
	}
	return c, nil
}

// hint says what to do about the usual failures, which ssh and sudo tell only in words.
func hint(err error) string {
	for _, h := range []struct{ symptom, remedy string }{
		{"Host key verification failed", "Check the machine's host key, and put it in known_hosts. quorate never skips that check"},
		{"Permission denied (", "ssh must log in without asking: load your key into ssh-agent, or pass --ssh-user"},
		{"sudo", "The user must be root, or be allowed sudo without a password"},
	} {
		if strings.Contains(err.Error(), h.symptom) {
			return ". " + h.remedy
		}
	}
	return ""
}
