package show_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"autotune/internal/show"
	"autotune/test/rig"
)

const steering = "a\tb\r\nc\r\x1b[31m\u009b\u202e\u200f é"

func TestTextCannotSteerATerminal(t *testing.T) {
	if got, want := show.Line(steering), `a b  c \x1b[31m\u009b\u202e\u200f é`; got != want {
		t.Errorf("Line gave %q, want %q", got, want)
	}
	if got, want := show.Text(steering), "a\tb\n"+`c \x1b[31m\u009b\u202e\u200f é`; got != want {
		t.Errorf("Text gave %q, want %q", got, want)
	}
}

func TestJSONIsSafeAndReadsBack(t *testing.T) {
	var out strings.Builder
	var back []string
	if err := show.JSON(&out, []string{steering}); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back[0] != steering || show.Text(out.String()) != out.String() {
		t.Errorf("%q read back as %q, %v", out.String(), back, err)
	}
}

func TestBashReadsACommandBack(t *testing.T) {
	words := []string{"--format=csv", "n[01-08]", "", "a b", "it's", "$HOME", "~", "#", "*", steering, "\\u202e\x01"}
	got := rig.Must(t, exec.Command("env", "LC_ALL=C", "bash", "-c", `printf '%s\0' `+show.Command(words...))).Stdout
	if !slices.Equal(strings.Split(got, "\x00"), append(words, "")) {
		t.Errorf("bash read %q", got)
	}
}

func TestUnits(t *testing.T) {
	for _, c := range [][2]string{
		{show.Seconds(0), "0 s"}, {show.Seconds(2.346e-6), "2.35 µs"}, {show.Seconds(999.7e-6), "1.00 ms"}, {show.Seconds(3601.2), "3601 s"},
		{show.Rate(66e6), "66.0 MB/s"}, {show.Bytes(1.5e9), "1.50 GB"}, {show.Size(8), "8 B"}, {show.Size(4096), "4 KiB"}, {show.Figure(9.996), "10.0"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
