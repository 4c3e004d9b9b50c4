package report

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/heapsample/heapsample/internal/bytesize"
	"github.com/heapsample/heapsample/tree"
)

// A File is a profile and where it was written. Path is empty if that failed.
type File struct {
	Profile *tree.Profile
	Path    string
}

// A Summary is what is said at the end of a run.
type Summary struct {
	// Files has the main profile first.
	Files []File
	// Peak, if there is one, is shown when the main profile is far below it.
	Peak *tree.Profile
	// Timeline is the path of the timeline, if one was written.
	Timeline string
}

const (
	prefix       = "heapsample: "
	topSites     = 5
	failedFrames = 8
)

// Headline gives a profile's total in one line.
func Headline(p *tree.Profile) string {
	total := p.Root.Total()
	text := Amount(total) + " " + viewPhrase(p.View)
	switch {
	case p.View == tree.Growth:
		return fmt.Sprintf("%s (%.0f bytes in %s)", text, total.Bytes, counted(total.Samples, "step"))
	case p.Interval == 1:
		return fmt.Sprintf("%s (exactly %.0f bytes in %s)", text, total.Bytes, counted(int64(total.Objects), "block"))
	default:
		return fmt.Sprintf("%s (%s, one per %s)", text, counted(total.Samples, "sample"), bytesize.Format(float64(p.Interval)))
	}
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// WriteSummary sums up a profile, and adds a line for each other view of its recording.
func WriteSummary(w io.Writer, main *tree.Profile, others ...*tree.Profile) {
	profiles, failure := append([]*tree.Profile{main}, others...), main.Failure
	for i, p := range profiles {
		if p.View == tree.OutOfMemory && failure != nil {
			printFailure(w, failure)
			failure = nil
		}
		fmt.Fprintln(w, prefix+Headline(p))
		if i == 0 || p.View == tree.OutOfMemory {
			printSites(w, p)
		}
	}
	if failure != nil {
		printFailure(w, failure)
	}
	printAccount(w, prefix, main.Memory)
	printWarnings(w, profiles)
}

// Profiles lists the profiles of the files.
func (s Summary) Profiles() (profiles []*tree.Profile) {
	for _, file := range s.Files {
		profiles = append(profiles, file.Profile)
	}
	return profiles
}

// PrintNextSteps follows WriteSummary at the end of a run, with what only the
// command can say: another view to try, and where the files are.
func (s Summary) PrintNextSteps(w io.Writer) {
	if s.Peak != nil && s.Peak.Root.Total().Bytes > 2*s.Files[0].Profile.Root.Total().Bytes {
		fmt.Fprintf(w, "heapsample: %s; see it with --view peak\n", Headline(s.Peak))
	}
	s.printPaths(w)
}

func printSites(w io.Writer, p *tree.Profile) {
	functions := p.Rank()
	for _, f := range functions[:min(len(functions), topSites)] {
		if f.Self.Bytes > 0 {
			fmt.Fprintf(w, "  %22s  %s\n", Amount(f.Self), located(f.Frame))
		}
	}
}

func located(f tree.Frame) string {
	const longest = 100
	text := Name(f)
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest-3]) + "..."
	}
	text += moduleTag(f)
	if f.Line > 0 {
		text += fmt.Sprintf("  %s:%d", Text(path.Base(f.File)), f.Line)
	}
	return text
}

func printFailure(w io.Writer, f *tree.Failure) {
	what := "an allocation"
	if f.Grow {
		what = "a memory.grow"
	}
	fmt.Fprintf(w, "heapsample: out of memory: %s of %s (%d bytes) failed", what, bytesize.Format(float64(f.Size)), f.Size)
	if len(f.Stack) > failedFrames {
		fmt.Fprintf(w, " (the inner %d frames of %d)", failedFrames, len(f.Stack))
	}
	fmt.Fprintln(w)
	for _, frame := range slices.Backward(f.Stack[max(0, len(f.Stack)-failedFrames):]) {
		fmt.Fprintln(w, "  at", located(frame))
	}
}

func printWarnings(w io.Writer, profiles []*tree.Profile) {
	said := map[string]bool{}
	for i, p := range profiles {
		for _, warning := range p.Warnings {
			if said[warning] {
				continue
			}
			said[warning] = true
			if i > 0 {
				warning = fmt.Sprintf("%s view: %s", p.View, warning)
			}
			fmt.Fprintln(w, "heapsample: warning:", Text(warning))
		}
	}
}

func (s Summary) printPaths(w io.Writer) {
	var paths []string
	for _, file := range s.Files {
		if file.Path != "" {
			paths = append(paths, Text(file.Path))
		}
	}
	if len(paths) == 0 {
		return
	}
	if s.Timeline != "" {
		paths = append(paths, Text(s.Timeline))
	}
	fmt.Fprintf(w, "heapsample: wrote %s\n  To open it in Chrome DevTools: Memory panel, Load profile.", strings.Join(paths, ", "))
	if !strings.HasSuffix(paths[0], ".heapprofile") {
		fmt.Fprint(w, " The name must end in .heapprofile.")
	}
	fmt.Fprintln(w)
}
