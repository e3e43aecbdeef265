package mpi

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	longestScript = 1 << 20
	deepestScript = 3
	mostCommands  = 10_000
)

var launcherName = regexp.MustCompile(`^(mpirun|mpiexec|mpirun_rsh|orterun|srun)(\.\w+)?$`)

func isLauncher(word string) bool {
	return launcherName.MatchString(filepath.Base(word)) && !strings.Contains(word, "=") && filepath.Ext(word) != ".sh"
}

// launcherIn returns the first launcher that exists. Its options stay with the command.
func launcherIn(commands [][]string) []string {
	for _, command := range commands {
		for _, word := range command {
			if !isLauncher(word) {
				continue
			}
			if path, err := exec.LookPath(word); err == nil {
				return []string{path}
			}
		}
	}
	return nil
}

// commandsIn returns a command, then those of the shell text and scripts that it runs.
// Nothing is executed, so what a script works out as it runs stays unknown.
func commandsIn(argv []string) [][]string {
	if len(argv) == 0 {
		return nil
	}
	r := scriptReader{environment: os.Environ(), seen: map[string]bool{}}
	r.command(slices.Clone(argv), 0)
	return r.commands
}

type scriptReader struct {
	commands    [][]string
	environment []string
	seen        map[string]bool
}

func (r *scriptReader) command(words []string, depth int) {
	if len(r.commands) >= mostCommands {
		return
	}
	r.commands = append(r.commands, words)
	for i, word := range words {
		switch {
		case isLauncher(word):
			words[i] = r.locate(word)
			if depth > 0 || len(words) > 1 {
				return
			}
			r.file(words[i], depth+1)
		case depth >= deepestScript:
		case i > 1 && strings.HasSuffix(words[0], "sh") && strings.HasPrefix(words[i-1], "-") && strings.HasSuffix(words[i-1], "c"):
			r.text([]byte(word), depth+1)
		default:
			r.file(r.locate(word), depth+1)
		}
	}
}

// locate follows a script's own changes to PATH.
func (r *scriptReader) locate(word string) string {
	if strings.Contains(word, "/") {
		return word
	}
	for _, folder := range filepath.SplitList(expand.ListEnviron(r.environment...).Get("PATH").String()) {
		if path, err := exec.LookPath(filepath.Join(folder, word)); err == nil {
			return path
		}
	}
	return word
}

func (r *scriptReader) file(path string, depth int) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || r.seen[path] {
		return
	}
	r.seen[path] = true
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, longestScript))
	first, _, _ := bytes.Cut(text, []byte("\n"))
	if filepath.Ext(path) == ".sh" || bytes.HasPrefix(first, []byte("#!")) && bytes.Contains(first, []byte("sh")) {
		r.text(text, depth)
	}
}

func (r *scriptReader) text(script []byte, depth int) {
	for statement, err := range syntax.NewParser().StmtsSeq(bytes.NewReader(script)) {
		if err != nil {
			return
		}
		syntax.Walk(statement, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.DeclClause:
				r.commands = append(r.commands, r.assign(node.Args))
			case *syntax.CallExpr:
				r.commands = append(r.commands, r.assign(node.Assigns))
				var words []string
				for _, word := range node.Args {
					words = append(words, strings.Fields(r.literal(word))...)
				}
				if len(words) > 0 && !slices.Contains([]string{"echo", "printf", "which", "type", "["}, words[0]) {
					r.command(words, depth)
				}
			}
			return true
		})
	}
}

func (r *scriptReader) assign(assignments []*syntax.Assign) []string {
	var words []string
	for _, a := range assignments {
		if a.Name != nil && a.Value != nil {
			words = append(words, a.Name.Value+"="+r.literal(a.Value))
		}
	}
	r.environment = append(r.environment, words...)
	return words
}

func (r *scriptReader) literal(word *syntax.Word) string {
	const longestWord = 1 << 14
	text, err := expand.Literal(&expand.Config{
		Env:       expand.ListEnviron(r.environment...),
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil },
	}, word)
	if err != nil || len(text) > longestWord {
		return ""
	}
	return text
}

// typedSettings returns the names of the variables that the user's commands set for themselves,
// each with the words that do so.
func (l *Library) typedSettings() map[string]string {
	settings := map[string]string{}
	for _, words := range l.typed {
		for i, word := range words {
			option := "-" + strings.TrimLeft(word, "-")
			switch {
			case !strings.HasPrefix(word, "-"):
				if name, _, assigns := strings.Cut(word, "="); assigns {
					settings[name] = word
				}
			case i+2 >= len(words):
			case option == "-mca" || option == "-gmca" || option == "-omca":
				settings[mca(words[i+1])] = strings.Join(words[i:i+3], " ")
			case (option == "-genv" || option == "-env") && !strings.Contains(words[i+1], "="):
				settings[words[i+1]] = strings.Join(words[i:i+3], " ")
			}
		}
	}
	return settings
}

// launcherOption returns the first word after a launcher's name that the pattern matches, or "".
func (l *Library) launcherOption(pattern *regexp.Regexp) string {
	for _, words := range l.typed {
		if at := slices.IndexFunc(words, isLauncher); at >= 0 {
			if i := slices.IndexFunc(words[at:], pattern.MatchString); i >= 0 {
				return words[at+i]
			}
		}
	}
	return ""
}
