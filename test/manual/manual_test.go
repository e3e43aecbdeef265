// Package manual keeps the README and docs/ true.
package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"autotune/test/rig"
)

var (
	shellBlock  = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	localLink   = regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
)

func pages(t *testing.T) []string {
	docs, err := filepath.Glob(rig.Path("docs", "*.md"))
	if err != nil || len(docs) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	return append(docs, rig.Path("README.md"))
}

func text(t *testing.T, page string) string {
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func shellBlocks(t *testing.T, page string) []string {
	var blocks []string
	for _, match := range shellBlock.FindAllStringSubmatch(text(t, page), -1) {
		if !strings.HasPrefix(match[1], "--") { // flags alone are no command
			blocks = append(blocks, match[1])
		}
	}
	return blocks
}

// calls returns the arguments of each call of autotune in a block of shell, also behind salloc or sudo.
func calls(t *testing.T, block string) [][]string {
	file, err := syntax.NewParser().Parse(strings.NewReader(block), "")
	if err != nil {
		t.Fatalf("%v in:\n%s", err, block)
	}
	var found [][]string
	for node := range syntax.Preorder(file) {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall {
			continue
		}
		var words []string
		for _, word := range call.Args {
			literal := "substituted"
			if _, isProcess := word.Parts[0].(*syntax.ProcSubst); !isProcess {
				literal, _ = expand.Literal(nil, word)
			}
			words = append(words, literal)
		}
		if at := slices.IndexFunc(words, func(w string) bool { return w == "autotune" || w == "./cmd/autotune" }); at >= 0 {
			found = append(found, words[at+1:])
		}
	}
	return found
}

// The examples that are not run, for want of hardware or time, are at least held against the real flags.
func TestEveryCommandUsesRealSubcommandsAndFlags(t *testing.T) {
	checked := 0
	for _, page := range pages(t) {
		for _, block := range shellBlocks(t, page) {
			for _, args := range calls(t, block) {
				if end := slices.Index(args, "--"); end >= 0 {
					args = args[:end]
				}
				result := rig.Run(t, exec.Command(rig.Binary(t), append(args, "--help")...))
				isSubcommand := len(args) > 0 && !strings.HasPrefix(args[0], "-")
				if checked++; result.Status != 0 || isSubcommand && !strings.Contains(result.Stdout, "Usage:\n  autotune "+args[0]) {
					t.Errorf("%s: autotune %s: status %d: %s", filepath.Base(page), args, result.Status, result.Stderr)
				}
			}
		}
	}
	if checked < 20 {
		t.Errorf("only %d commands were found", checked)
	}
}

// anchors spells a page's headings as links to them do.
func anchors(t *testing.T, page string) (found []string) {
	for _, match := range heading.FindAllStringSubmatch(text(t, page), -1) {
		found = append(found, "#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}

func TestEveryLinkLeadsToAFileAndEveryPageIsListed(t *testing.T) {
	readme := text(t, rig.Path("README.md"))
	for _, page := range pages(t) {
		for _, link := range localLink.FindAllStringSubmatch(text(t, page), -1) {
			file := filepath.Join(filepath.Dir(page), link[1])
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s: %v", filepath.Base(page), err)
			} else if link[2] != "" && !slices.Contains(anchors(t, file), link[2]) {
				t.Errorf("%s: %s has no heading %s", filepath.Base(page), link[1], link[2])
			}
		}
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(readme, "(docs/"+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}
