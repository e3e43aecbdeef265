package hostlist

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"autotune/internal/usage"
	"autotune/test/seeded"
)

func TestExpand(t *testing.T) {
	for spec, want := range map[string]string{
		"n[01-03,12]":           "n01 n02 n03 n12",
		"n[9-11]":               "n9 n10 n11",
		"r[1-2]n[1-2].ib":       "r1n1.ib r1n2.ib r2n1.ib r2n2.ib",
		" b, a\tb,,B\u00a0c,":   "b a c",
		"n[1, 3 - 4]":           "n1 n3 n4",
		"10.0.0.[1-2],fd00::1":  "10.0.0.1 10.0.0.2 fd00::1",
		"n[999999999999999999]": "n999999999999999999",
	} {
		if got, err := Expand(spec); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Expand(%q) = %q, %v; want %s", spec, got, err, want)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	for spec, want := range map[string]string{
		"":                             "names no host",
		"-oProxyCommand=x":             "not a host name",
		"n1;true":                      "not a host name",
		"$(id)":                        "not a host name",
		"me@n1":                        "~/.ssh/config",
		"fe80::1%$x":                   "not a host name",
		"n[1-2":                        "brackets",
		"n1-2]":                        "brackets",
		"n[]":                          "not a number",
		"n[a-c]":                       "not a number",
		"n[8-1]":                       "backwards",
		"n[0-4096]":                    "limit of 4096",
		"n[1-999999999999999999]":      "limit of 4096",
		"a[1-4000]b[1-4000]c[1-4000]":  "limit of 4096",
		"a[1-4000],b[1-4000]":          "limit of 4096",
		strings.Repeat("a[1]", 100000): "limit of 253",
	} {
		if _, err := Expand(spec); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("Expand(%.40q): %v; want a usage error with %q", spec, err, want)
		}
	}
}

func TestFold(t *testing.T) {
	for hosts, want := range map[string]string{
		"n03 n01 n02 n07 login1":  "login1,n[01-03,07]",
		"n9 n10 n10":              "n[9-10]",
		"n1.dc2.org n2.dc2.org a": "a,n[1-2].dc2.org",
		"10.0.0.2 10.0.0.1":       "10.0.0.[1-2]",
	} {
		if got := Fold(strings.Fields(hosts)); got != want {
			t.Errorf("Fold(%s) = %s; want %s", hosts, got, want)
		}
	}
}

func checkRoundTrip(t interface{ Fatalf(string, ...any) }, hosts []string) {
	back, err := Expand(Fold(hosts))
	if err != nil || !slices.Equal(slices.Sorted(slices.Values(back)), slices.Sorted(slices.Values(hosts))) {
		t.Fatalf("%q folds to %s, which expands to %q, %v", hosts, Fold(hosts), back, err)
	}
}

func TestExpandUndoesFold(t *testing.T) {
	name := rapid.StringMatching(`(n|r[12]n|10\.0\.)[0189]{0,3}(|-ib|\.dc1)`)
	seeded.Check(t, func(t *rapid.T) {
		checkRoundTrip(t, rapid.SliceOfNDistinct(name, 1, 40, rapid.ID).Draw(t, "hosts"))
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("n[01-08,12],r[1-2]n[9-10].ib fd00::1")
	f.Fuzz(func(t *testing.T, spec string) {
		if hosts, err := Expand(spec); err == nil {
			checkRoundTrip(t, hosts)
		}
	})
}

func readText(t *testing.T, text string) ([]string, int, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	tally, err := ReadFile(path)
	if err != nil {
		return nil, 0, err
	}
	return tally.Hosts, tally.Slots(), nil
}

func TestReadFile(t *testing.T) {
	for text, wantSlots := range map[string]int{
		"n1\nn2":                            0,
		"n[1-2]\n":                          0,
		"n1 max-slots=4\nn2 cpu_max=4\n":    4,
		"n1 max_slots=0\nn2 user-name=me\n": 0,
		"n1 np=4\nn2 ncpus=8 mpiprocs=4\n":  4,
		"n1:4:mlx5_0\nn2:4:mlx5_0:1\n":      4,
		"127.0.0.1 localhost\nfe00::0 ip6-localnet\n10.0.0.1 n1 n1.site\nfd00::2 n2\n": 0,
		"n1, n2\n":                                     0,
		"n1\nn1\nn2\nN2\n":                             2,
		"n1 slots=4 max_slots=8\nn2 slots=6\n":         4,
		"n1:4 ifhn=n1-ib\nn2:4\n":                      4,
		"n1:2\rn2:4\rn1:2\r":                           4,
		"\ufeff# r1\r\n\r\n n1\tSlots = 3 # a\r\nn2:3": 3,
		"\xff\xfen\x001\x00\r\x00\n\x00n\x002\x00":     0,
	} {
		hosts, slots, err := readText(t, text)
		if err != nil || !slices.Equal(hosts, []string{"n1", "n2"}) || slots != wantSlots {
			t.Errorf("%q gives %q, %d slots, %v; want n1 and n2 with %d", text, hosts, slots, err, wantSlots)
		}
	}
}

func TestReadFileNamesTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"n1\nn2 slots=many":      `line 2: "many" is not a number of slots`,
		"n1:0":                   "line 1",
		"n1 slot=2":              `line 1: unknown setting "slot"`,
		"\nn1 4":                 "line 2: 4 could be a host or a number of slots",
		"slots=2":                "line 1: it names no host",
		"n1\n-n2":                `line 2: "-n2" is not a host name`,
		"a[1-4000]\nb[1-4000]\n": "line 2: more than the limit",
		"# none\n":               "names no host",
	} {
		if _, _, err := readText(t, text); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want a usage error with %q", text, err, want)
		}
	}
}

func FuzzHostFile(f *testing.F) {
	f.Add("n1 slots=4 # a\r\nn[2-3]:4 ifhn=x\n")
	f.Fuzz(func(t *testing.T, text string) {
		if tally, err := parseFile(text); err == nil {
			checkRoundTrip(t, tally.Hosts)
		}
	})
}
