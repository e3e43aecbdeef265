package show

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// JSONFormat is the value of the key "format". It rises when a key of our JSON output goes or changes its meaning.
const JSONFormat = 1

// JSON writes a value, indented. It also escapes the control characters that encoding/json leaves as they are.
func JSON[T any](w io.Writer, value T) error {
	var raw, safe strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range raw.String() {
		if r != '\n' && steers(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}
