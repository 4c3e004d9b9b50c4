package report

import (
	"fmt"
	"io"

	"github.com/heapsample/heapsample/internal/bytesize"
	"github.com/heapsample/heapsample/tree"
)

// An AccountLine is one part of linear memory, with its name for people.
type AccountLine struct {
	tree.Part
	Name string
}

// AccountLines lists the parts that add up to the size of linear memory. The
// summary, top and the page's bar all show these.
func AccountLines(a *tree.Account) []AccountLine {
	return []AccountLine{
		{a.Static, "static data and stack"},
		{a.Live, "live heap"},
		{a.Held, "held by the allocator, not in use"},
		{a.Outside, "grown outside the allocator"},
	}
}

// AccountHeading gives the size of linear memory, and whose it is.
func AccountHeading(a *tree.Account) string {
	text := "linear memory is " + bytesize.Format(float64(a.Size))
	if a.Instances > 0 {
		text += ", in " + countOf(int64(a.Instances), "open instance")
	}
	return text
}

// AccountNotes are the sentences that follow the parts, wherever those are shown.
func AccountNotes(*tree.Account) []string { return nil }

// printAccount starts each sentence with prefix.
func printAccount(w io.Writer, prefix string, a *tree.Account) {
	if a == nil {
		return
	}
	fmt.Fprintln(w, prefix+AccountHeading(a))
	for _, line := range AccountLines(a) {
		fmt.Fprintf(w, "  %22s  %s (%s)\n", bytesize.Format(float64(line.Bytes)), line.Name, Text(string(line.Certainty)))
	}
	for _, note := range AccountNotes(a) {
		fmt.Fprintln(w, prefix+note)
	}
}

// The account in top --json, under the keys that it has in a file.
type (
	jsonAccount struct {
		Size      int64    `json:"size"`
		Instances int      `json:"instances,omitempty"`
		Static    jsonPart `json:"static"`
		Live      jsonPart `json:"live"`
		Held      jsonPart `json:"held"`
		Outside   jsonPart `json:"outside"`
	}
	jsonPart struct {
		Bytes     int64          `json:"bytes"`
		Certainty tree.Certainty `json:"certainty"`
	}
)

func accountJSON(a *tree.Account) *jsonAccount {
	if a == nil {
		return nil
	}
	return &jsonAccount{
		Size: a.Size, Instances: a.Instances,
		Static: jsonPart(a.Static), Live: jsonPart(a.Live), Held: jsonPart(a.Held), Outside: jsonPart(a.Outside),
	}
}
