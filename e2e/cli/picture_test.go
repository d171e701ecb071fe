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

// TestScreens checks the screens that the README shows, and with -rewrite draws them.
func TestScreens(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	p.Kill("cp-3")
	p.add("cp-4", "c")
	file := p.inventory("cp-1", "cp-2", "cp-4")

	var screens string
	for _, command := range []string{"status", "plan"} {
		screen, _ := onTerminal(t, 140, nil, "", command, "-f", file)
		screens += "\x1b[1m$ quorate " + command + " -f inventory.yaml\x1b[m\n" + strings.ReplaceAll(screen, file, "inventory.yaml") + "\n"
	}
	wantText(t, colour.ReplaceAllString(screens, ""),
		"MACHINE  ZONE  ROLE    HEALTH   LAG  VERSION  DB SIZE",
		"2 of 3 voters healthy. Quorum needs 2, so no more can fail.",
		"quorate remove cp-3 -f inventory.yaml",
		"4  promote      main     cp-4    3 of 3   1 voter or 1 zone")
	if *redraw {
		p.must(os.WriteFile(filepath.Join(st.Root(t), "docs", "screen.svg"), []byte(draw(strings.TrimSpace(screens))), 0o644))
	}
}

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
