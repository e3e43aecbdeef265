package envfile

import (
	"fmt"
	"regexp"
	"strings"

	"autotune/internal/show"
	"autotune/internal/study"
)

// quoteWith puts text in double quotes. It escapes the special characters with a
// backslash, and the control characters by their number, in the given notation.
func quoteWith(special, notation, text string) string {
	var quoted strings.Builder
	for _, b := range []byte(text) {
		switch {
		case b < ' ' || b == 0x7f:
			fmt.Fprintf(&quoted, notation, b)
		case strings.IndexByte(special, b) >= 0:
			quoted.Write([]byte{'\\', b})
		default:
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}

func tclQuote(text string) string { return quoteWith(`\"$[]{}`, `\%03o`, text) }

func luaQuote(text string) string { return quoteWith(`\"`, `\%03d`, text) }

func (f *file) whatis() string {
	return show.Line(fmt.Sprintf("autotune study %s. %s", f.Name, f.Headline()))
}

// A module system passes each value on to a shell, and does not quote them all. Environment Modules lets
// the shell expand a tilde and run the second line of a value; Lmod drops a Tcl value's last spaces;
// and Tcl recodes what is not ASCII by the locale.
var (
	unsafeInTcl = regexp.MustCompile(`(^|:)~|[^ -~]| $`)
	unsafeInLua = regexp.MustCompile(`\n`)
)

func (f *file) refuse(unsafe *regexp.Regexp) error {
	for _, v := range f.Exports() {
		if unsafe.MatchString(v.Value) {
			return cannotHold("a module", v)
		}
	}
	return nil
}

func writeModulefile(f *file) error {
	f.line("#%%Module1.0")
	f.header()
	f.line("module-whatis %s", tclQuote(f.whatis()))
	f.settings(func(v study.Variable) string {
		if v.Remove {
			return "unsetenv " + v.Name
		}
		return "setenv " + v.Name + " " + tclQuote(v.Value)
	})
	return f.refuse(unsafeInTcl)
}

func writeLua(f *file) error {
	f.header()
	f.line("whatis(%s)", luaQuote(f.whatis()))
	f.settings(func(v study.Variable) string {
		if v.Remove {
			return fmt.Sprintf("unsetenv(%s)", luaQuote(v.Name))
		}
		return fmt.Sprintf("setenv(%s, %s)", luaQuote(v.Name), luaQuote(v.Value))
	})
	return f.refuse(unsafeInLua)
}
