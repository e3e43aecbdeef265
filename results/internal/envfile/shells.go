package envfile

import (
	"regexp"
	"strings"

	"autotune/internal/study"
)

var plainValue = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// shQuote works in every POSIX shell. syntax.Quote does not serve: for those it refuses a tab or a line break.
func shQuote(value string) string {
	if plainValue.MatchString(value) {
		return value
	}
	return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
}

// Inside csh's single quotes, ! and a line break are still special, and so is a backslash under backslash_quote.
var cshEscapes = strings.NewReplacer("'", `'\''`, `\`, `'\\'`, "!", `\!`, "\n", "\\\n")

func cshQuote(value string) string {
	if plainValue.MatchString(value) {
		return value
	}
	return "'" + cshEscapes.Replace(value) + "'"
}

func writeSh(f *file) error {
	f.header()
	f.shSettings()
	return nil
}

func (f *file) shSettings() {
	if len(f.Exports()) == 0 {
		return
	}
	f.line("")
	f.comment(guardPurpose)
	f.line("if (\n%s); then", f.guard())
	f.settings(func(v study.Variable) string {
		if v.Remove {
			return "unset " + v.Name
		}
		return "export " + v.Name + "=" + shQuote(v.Value)
	})
	f.line("\nfi")
}

func writeCsh(f *file) error {
	f.header()
	if len(f.Exports()) == 0 {
		return nil
	}
	f.line("")
	f.comment(guardPurpose)
	// The guard's answer is printed: under csh -e, an exit status would end the job.
	f.line("set autotune_guard = %s", cshQuote("(\n"+f.guard()+") && echo fits; exit 0"))
	f.line("set autotune_guard = `/bin/sh -c $autotune_guard:q`")
	f.line(`if ("$autotune_guard" == fits) then`)
	f.settings(func(v study.Variable) string {
		if v.Remove {
			return "unsetenv " + v.Name
		}
		return "setenv " + v.Name + " " + cshQuote(v.Value)
	})
	f.line("\nendif\nunset autotune_guard")
	return nil
}

func writeSbatch(f *file) error {
	f.line("#!/bin/bash")
	f.line("#SBATCH --nodes=%d", max(1, len(f.Site.Hosts)))
	f.line("#SBATCH --ntasks-per-node=%d", max(1, f.Site.PPN))
	f.header()
	f.shSettings()
	f.line("")
	f.comment("Runs its arguments, as in: sbatch THIS-FILE mpirun ./app")
	f.comment("Or put your own commands in place of the next line.")
	f.line(`"$@"`)
	return nil
}

var dotenvEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")

// writeDotenv keeps to the quoting on which sh and systemd's EnvironmentFile agree.
func writeDotenv(f *file) error {
	f.header()
	f.settings(func(v study.Variable) string {
		switch {
		case v.Remove:
			return "# " + v.Name + " must not be set, which this format cannot express."
		case strings.Contains(v.Value, "'"):
			return v.Name + `="` + dotenvEscapes.Replace(v.Value) + `"`
		}
		return v.Name + "=" + shQuote(v.Value)
	})
	return nil
}
