package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// chart draws a pair of bars for each row, scaled to the longer of the two.
func (r results) chart() string {
	const width, left, longest, rowHeight = 640, 100, 460, 62
	drawn := slices.DeleteFunc(r.compared(rows), func(row string) bool { return r[cell{row, "cainjector"}].median() == 0 })

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">`+"\n",
		width, len(drawn)*rowHeight+20)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, row := range drawn {
		top := 22 + i*rowHeight
		fmt.Fprintf(&svg, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", top, html.EscapeString(row))
		scale := longest / max(r[cell{row, "cainjector"}].median(), r[cell{row, "cagraft"}].median())
		for j, bar := range [][2]string{{"cainjector", "#9aa5b1"}, {"cagraft", "#1f6feb"}} {
			value, y := r[cell{row, bar[0]}].median(), top+7+j*17
			fmt.Fprintf(&svg, `<text x="12" y="%d">%s</text><rect x="%d" y="%d" width="%.0f" height="14" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
				y+12, bar[0], left, y, value*scale, bar[1], left+value*scale+6, y+12, number(value))
		}
	}
	return svg.String() + "</svg>\n"
}
