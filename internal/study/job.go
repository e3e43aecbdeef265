package study

import "autotune/internal/inventory"

// Job is what a configuration means for a job. An engine works it out, and everything else reads it.
type Job struct {
	// MPI is zero where no library runs.
	MPI Library
	// Rails are the networks that the messages are to take. There are none where a library makes its own choice.
	Rails []inventory.Network
	// Variables include the knob file's, and whatever carries them to remote ranks.
	Variables []Variable
	Files     []JobFile
}

// JobFile is a file that every rank must be able to read, such as a library's collective rules.
type JobFile struct {
	// Variable is the one among the job's that must hold the file's path.
	Variable string `json:"variable"`
	// Name is the file's name in the study's folder.
	Name string `json:"name"`
	Text string `json:"text"`
}
