package envfile

import (
	"fmt"
	"strings"

	"autotune/internal/study"
	"autotune/results/internal/doc"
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
	return doc.Line(fmt.Sprintf("autotune study %s. %s", f.Name, f.Headline()))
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
	return nil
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
	return nil
}
