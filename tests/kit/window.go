package kit

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

var claimSeries = regexp.MustCompile(`(?m)^cagraft_claim_duration_seconds_(?:bucket\{le="(.+)"\}|(sum)) (\S+)$`)

// ClaimWindow sums up the histogram of claims on a metrics page.
func ClaimWindow(page string) string {
	var bounds, counts []float64
	var sum float64
	for _, match := range claimSeries.FindAllStringSubmatch(page, -1) {
		value, _ := strconv.ParseFloat(match[3], 64)
		if bound, err := strconv.ParseFloat(match[1], 64); err == nil {
			bounds, counts = append(bounds, bound), append(counts, value)
		} else {
			sum = value
		}
	}
	if len(counts) == 0 || counts[len(counts)-1] == 0 {
		return "no claims"
	}
	total := counts[len(counts)-1]
	within := func(share float64) float64 {
		return 1000 * bounds[slices.IndexFunc(counts, func(count float64) bool { return count >= share*total })]
	}
	return fmt.Sprintf("%.0f claims, mean %.1f ms, half within %.0f ms, 99%% within %.0f ms", total, 1000*sum/total, within(0.5), within(0.99))
}
