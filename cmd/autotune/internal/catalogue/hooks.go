package catalogue

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"autotune/internal/show"
)

// The module and the prolog hold no settings. They ask autotune, so they choose and guard as `env --site` does.
const (
	moduleFolder = "modulefiles"
	moduleName   = "tuned"
	prologFile   = "task-prolog.sh"
)

// Lmod reads Tcl modules too.
const moduleText = `#%%Module1.0
# Written by autotune publish, which replaces it.
module-whatis "The site's tuned MPI settings for this job. Load it in the job script, after the MPI module."
if {[llength [info commands family]]} {family autotune}

set ask [list %s env --site %s --format modulefile]
if {[module-info mode remove]} {
    lappend ask --unload
} elseif {![module-info mode load]} {
    return
}
if {[catch {exec {*}$ask 2>@stderr} settings]} {
    puts stderr "autotune: nothing was set: $settings"
} else {
    eval $settings
}
`

const prologText = `#!/bin/sh
# Written by autotune publish, which replaces it. To give every batch job its settings, copy this
# file to each node, and name the copy as TaskProlog in slurm.conf.

# Steps inherit the batch script's settings. If each task chose for itself, two nodes could disagree.
[ -z "${SLURM_STEP_ID-}" ] || exit 0
%s env --site %s --format task-prolog
# Any other status would cancel the job.
exit 0
`

var specialInTcl = regexp.MustCompile(`[^\w/.+-]`)

func (c *Catalogue) writeHooks() error {
	program := "autotune"
	if path, err := os.Executable(); err == nil && c.mayRun(path) {
		program = path
	}
	tclWord := func(word string) string {
		return specialInTcl.ReplaceAllStringFunc(word, func(special string) string {
			if len(special) > 1 {
				return special
			}
			return fmt.Sprintf(`\%03o`, special[0])
		})
	}
	if err := c.put(fmt.Appendf(nil, moduleText, tclWord(program), tclWord(c.Dir)), 0o644, moduleFolder, moduleName); err != nil {
		return err
	}
	return c.put(fmt.Appendf(nil, prologText, show.Command(program), show.Command(c.Dir)), 0o755, prologFile)
}

// mayRun reports whether a program is as safe from other users as the catalogue is.
func (c *Catalogue) mayRun(path string) bool {
	home, err := openFolder(filepath.Dir(path))
	return err == nil && c.checkOne(home.Dir) == nil && c.checkOne(path) == nil
}
