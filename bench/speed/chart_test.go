//go:build bench

package speed

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

// The chart's measures, in pixels.
const (
	chartWidth = 900
	plotLeft   = 250
	plotRight  = 660
	plotTop    = 64
	rowHeight  = 34
)

const (
	ourColour   = "#0b6bcb"
	theirColour = "#c2570c"
	inkColour   = "#1f2328"
)

// decades labels the axis, from ten milliseconds up.
var decades = []string{"10 ms", "100 ms", "1 s", "10 s", "100 s"}

// across places a time on the logarithmic axis, which runs from 5 ms to 200 s.
func across(ms float64) float64 {
	const least, most = 5.0, 200_000.0
	return plotLeft + (plotRight-plotLeft)*math.Log(min(max(ms, least), most)/least)/math.Log(most/least)
}

type canvas struct{ bytes.Buffer }

func (c *canvas) text(x, y float64, anchor, colour, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y+4, anchor, colour, html.EscapeString(text))
}

func (c *canvas) line(x1, y1, x2, y2 float64, colour string, width int) {
	fmt.Fprintf(c, `<path d="M%.1f %.1fL%.1f %.1f" stroke="%s" stroke-width="%d"/>`+"\n", x1, y1, x2, y2, colour, width)
}

func (c *canvas) dot(x, y float64, colour, fill string) {
	fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" r="4" stroke="%s" stroke-width="2" fill="%s"/>`+"\n", x, y, colour, fill)
}

// spread draws the median of some samples on a line from the least to the most.
func (c *canvas) spread(s samples, y float64, colour, fill string) {
	c.line(across(slices.Min(s)), y, across(slices.Max(s)), y, colour, 2)
	c.dot(across(s.median()), y, colour, fill)
}

func (c *canvas) legend() {
	const y = 22
	c.dot(plotLeft, y, ourColour, ourColour)
	c.text(plotLeft+10, y, "start", inkColour, "quorate")
	c.dot(plotLeft+80, y, theirColour, "white")
	c.text(plotLeft+90, y, "start", inkColour, "compared with")
	c.line(plotLeft+200, y-8, plotLeft+200, y+8, inkColour, 2)
	c.text(plotLeft+208, y, "start", inkColour, "target. Medians and ranges; left is faster")
}

// chart draws the rows that are times, as an SVG document.
func chart(rows []*row) []byte {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.unit != inMilliseconds })
	bottom := plotTop + rowHeight*len(rows)

	var c canvas
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" role="img">
<title>quorate's times beside the bare etcd calls, kubeadm and etcdctl</title>
<rect width="100%%" height="100%%" fill="white"/>
`, chartWidth, bottom+12)
	c.legend()
	for i, label := range decades {
		x := across(math.Pow10(i + 1))
		c.line(x, plotTop, x, float64(bottom), "#d8dee4", 1)
		c.text(x, plotTop-12, "middle", inkColour, label)
	}
	for i, r := range rows {
		y := float64(plotTop + rowHeight*i + rowHeight/2)
		c.line(12, y+rowHeight/2, chartWidth-12, y+rowHeight/2, "#eef1f4", 1)
		c.text(plotLeft-12, y, "end", inkColour, r.work)
		if r.target != nil {
			c.line(across(r.limit()), y-12, across(r.limit()), y+12, inkColour, 2)
		}
		c.spread(r.ours, y-6, ourColour, ourColour)
		c.spread(r.theirs, y+6, theirColour, "white")
		c.text(plotRight+70, y, "end", ourColour, r.unit.format(r.ours.median()))
		c.text(plotRight+90, y, "start", theirColour, r.rival+" "+r.unit.format(r.theirs.median()))
	}
	c.WriteString("</svg>\n")
	return c.Bytes()
}
