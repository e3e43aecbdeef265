package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"autotune/internal/study"
	"autotune/tuner"
)

// terminal shows a study's progress on stderr: as a bar on a terminal, and otherwise as a line for each run.
type terminal struct {
	app         *app
	interactive bool
	display     *mpb.Progress
	bar         *mpb.Bar
	status      atomic.Pointer[string]
	// lastRun is the trial that the next plain line reports.
	lastRun *study.Trial
}

func newTerminal(a *app) *terminal {
	file, isFile := a.stderr.(*os.File)
	return &terminal{app: a, interactive: isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

func (t *terminal) Note(text string) {
	line := printable(strings.TrimRight(text, "\n")) + "\n"
	if t.display != nil {
		fmt.Fprint(t.display, line)
	} else {
		fmt.Fprint(t.app.stderr, line)
	}
}

func (t *terminal) Confirm(ctx context.Context, question string) error {
	return t.app.confirm(ctx, printable(question))
}

func (t *terminal) Trial(trial study.Trial) {
	t.lastRun = &trial
	if trial.Status != study.Done && trial.Status != study.Cut {
		cause, _, _ := strings.Cut(trial.Cause, "\n")
		t.Note(fmt.Sprintf("Run %d %s (%s): %s", trial.Number, trial.Status,
			cmp.Or(trial.Config.String(), "baseline"), strings.TrimSuffix(cause, "; its output ended:")))
	}
}

func (t *terminal) Progress(p tuner.Progress) {
	status := "the current settings lead"
	if len(p.Best) > 0 {
		status = fmt.Sprintf("best so far about %.2fx: %s", p.Speedup, p.Best)
	}
	if p.Left > 0 {
		status = fmt.Sprintf("%s left, %s", p.Left.Round(time.Second), status)
	}
	if !t.interactive {
		if t.lastRun != nil {
			t.Note(fmt.Sprintf("[%d/%d] %s: %s", p.Done, p.Planned, t.lastRun.Role, status))
		}
		t.lastRun = nil
		return
	}
	t.status.Store(new(printable(fmt.Sprintf(" %s, %s", p.Stage, status))))
	if t.bar == nil {
		t.display = mpb.New(mpb.WithOutput(t.app.stderr))
		// A total of zero keeps the bar from completing, and so from vanishing, before close.
		t.bar = t.display.AddBar(0, mpb.BarWidth(20), mpb.BarRemoveOnComplete(),
			mpb.PrependDecorators(decor.CountersNoUnit("%d/%d")),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *t.status.Load() })))
	}
	t.bar.SetTotal(int64(p.Planned), false)
	t.bar.SetCurrent(int64(p.Done))
}

func (t *terminal) close() {
	if t.bar != nil {
		t.bar.Abort(true)
		t.display.Wait()
	}
}

// printable keeps a program's output, or a name in a file, from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, text)
}
