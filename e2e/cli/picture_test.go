package cli_test

import (
	"flag"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

var redraw = flag.Bool("rewrite", false, "redraw docs/screen.svg")

// TestScreens compares the README's picture with real output, and with -rewrite draws it.
func TestScreens(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	p.Kill("cp-3")
	file := p.inventory("cp-1", "cp-2", "cp-3")

	var screens string
	for _, step := range []struct {
		command string
		code    int
	}{{"remove cp-2", 3}, {"remove cp-3 --yes", 0}} {
		// A relative path keeps the temporary folder's name from changing where lines wrap.
		command := step.command + " -f " + filepath.Base(file)
		cmd := st.Command(t, strings.Fields(command)...)
		cmd.Dir = filepath.Dir(file)
		screen, code := runOnTerminal(t, cmd, 94, nil, "")
		want(t, "the exit code after "+screen, code, step.code)
		screens += "\x1b[1m$ quorate " + command + "\x1b[m\n" + screen + "\n"
	}
	path, picture := filepath.Join(st.Root(t), "docs", "screen.svg"), draw(strings.TrimSpace(waitLine.ReplaceAllString(screens, "")))
	if *redraw {
		p.must(os.WriteFile(path, []byte(picture), 0o644))
	}
	want(t, "docs/screen.svg, which make docs redraws",
		hexID.ReplaceAllString(st.ReadFile(t, path), "?"), hexID.ReplaceAllString(picture, "?"))
}

// IDs, and whether a step has to wait, differ from run to run.
var (
	hexID    = regexp.MustCompile(`\b[0-9a-f]{12,16}\b *`)
	waitLine = regexp.MustCompile(`(?m)^.*waiting for .*\n`)
)

var colour = regexp.MustCompile("\x1b\\[([0-9;]*)m")

// draw turns a terminal's text into a picture of it.
func draw(screen string) string {
	const lineHeight, margin = 18, 16
	styles := map[string]string{
		"1": `font-weight="bold" fill="#fff"`, "2": `fill="#8b949e"`, "32": `fill="#56d364"`, "33": `fill="#e3b341"`,
		"36": `fill="#56d4dd"`, "1;31": `font-weight="bold" fill="#ff7b72"`,
	}
	var svg strings.Builder
	lines := strings.Split(screen, "\n")
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="780" height="%d" font-family="ui-monospace,Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="13">
<rect width="100%%" height="100%%" rx="8" fill="#161b22"/>
`, len(lines)*lineHeight+2*margin)
	for i, line := range lines {
		spans := colour.ReplaceAllStringFunc(html.EscapeString(line), func(code string) string {
			return "</tspan><tspan " + styles[colour.FindStringSubmatch(code)[1]] + ">"
		})
		fmt.Fprintf(&svg, `<text x="%d" y="%d" fill="#c9d1d9" xml:space="preserve" style="white-space:pre"><tspan>%s</tspan></text>`+"\n",
			margin, margin+(i+1)*lineHeight-4, spans)
	}
	return svg.String() + "</svg>\n"
}
