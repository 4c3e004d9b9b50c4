// Package bytesize reads and prints numbers of bytes in binary units.
package bytesize

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var syntax = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?(?:([kmgt])(?:i?b?)|b?)$`)

// Parse reads a size such as 4096, 512k, 512KiB or 1.5M.
func Parse(text string) (int64, error) {
	match := syntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size; write it as 4096, 512k or 1.5M", text)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	if match[2] != "" {
		value = math.Ldexp(value, 10*(1+strings.Index("kmgt", match[2])))
	}
	if err != nil || value > 1<<53 {
		return 0, fmt.Errorf("%q is too large; give a size below 8192T", text)
	}
	return int64(math.Round(value)), nil
}

// Format prints a size for people, as in "812 B" or "1.5 MiB".
func Format(bytes float64) string {
	if math.Abs(math.Round(bytes)) < 1024 {
		return fmt.Sprintf("%d B", int64(math.Round(bytes)))
	}
	units := "KMGTP"
	for bytes /= 1024; math.Abs(bytes) >= 1023.95 && len(units) > 1; bytes /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", bytes, units[0])
}
