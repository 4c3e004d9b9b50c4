package bytesize

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"4096": 4096, "512k": 524288, "512KiB": 524288, "512 KB": 524288, "1.5M": 1572864, "2G": 2147483648, "7B": 7, "0": 0,
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "k", "-1", "1e3", "NaN", "12x", "1kk", "99999999T"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %d; want an error", text, got)
		}
	}
}

func TestFormat(t *testing.T) {
	for bytes, want := range map[float64]string{
		0: "0 B", 1023: "1023 B", 1024: "1.0 KiB", 1048575: "1.0 MiB", -1572864: "-1.5 MiB", 3 << 30: "3.0 GiB",
	} {
		if got := Format(bytes); got != want {
			t.Errorf("Format(%v) = %q; want %q", bytes, got, want)
		}
	}
}
