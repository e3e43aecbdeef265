// Package show spells text, commands, figures and JSON for people to read. Whatever it is given may come
// from a user or a program, and cannot steer a terminal.
package show

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// Line returns text that is safe on one line of a terminal or comment: line breaks and tabs become
// spaces, and other control characters, those that reorder text included, are spelt as escapes.
func Line(text string) string { return escaped(text, "") }

// Text is Line for text whose line breaks and tabs are kept.
func Text(text string) string { return escaped(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

func escaped(text, kept string) string {
	var safe strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r) && !strings.ContainsRune(kept, r):
			safe.WriteByte(' ')
		case steers(r) && !strings.ContainsRune(kept, r):
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// syntax.Quote would also quote words such as --format=csv, which people type bare.
var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)

// Command spells words as they are typed into bash.
func Command(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = word
		if plainWord.MatchString(word) {
			continue
		}
		// Only a NUL, which no argument can hold, has no spelling.
		quoted, _ := syntax.Quote(word, syntax.LangBash)
		if strings.HasPrefix(quoted, "$'") {
			quoted = runeEscape.ReplaceAllStringFunc(quoted, asBytes)
		}
		words[i] = cmp.Or(quoted, strconv.Quote(word))
	}
	return strings.Join(words, " ")
}

var runeEscape = regexp.MustCompile(`\\\\|\\u[[:xdigit:]]{4}|\\U[[:xdigit:]]{8}`)

// asBytes respells the escape of a rune, which bash reads only in a UTF-8 locale.
func asBytes(escape string) (spelt string) {
	text, _ := strconv.Unquote(`"` + escape + `"`)
	for _, b := range []byte(text) {
		spelt += fmt.Sprintf(`\x%02x`, b)
	}
	return spelt
}
