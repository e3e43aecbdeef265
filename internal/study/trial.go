package study

import (
	"time"

	"autotune/internal/space"
)

// Role says why a trial ran.
type Role string

// The roles, in the order of a study's stages.
const (
	// Profiling is a command's first run, made with the profiling library. Its cost is not compared with other settings'.
	Profiling Role = "profile"
	Baseline  Role = "baseline"
	Search    Role = "search"
	Trim      Role = "trim"
	Confirm   Role = "confirm"
)

// Trial is one run of the workload.
type Trial struct {
	// Number counts from 1 through all sittings.
	Number int  `json:"number"`
	Role   Role `json:"role"`
	// Sitting is 1 for the first run of autotune on the study, and rises with each resume.
	Sitting int      `json:"sitting"`
	Hosts   []string `json:"hosts"`
	// Config has only the knobs that differ from the baseline.
	Config   space.Config  `json:"config"`
	Started  time.Time     `json:"started"`
	Duration time.Duration `json:"duration"`
	// Look numbers the statistical test that a confirmation run was made for. Each is stricter than the last.
	Look int `json:"look,omitempty"`
	Measurement
}
