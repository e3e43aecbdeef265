package inventory

// Severity ranks a finding.
type Severity string

// The severities. An error makes `autotune check` exit with status 3.
const (
	Info    Severity = "info"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Finding is something wrong with the nodes, or worth knowing about them.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Nodes    []string `json:"nodes"`
	Device   string   `json:"device"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`
	// Blocks says that nothing can be measured until this is mended.
	Blocks bool `json:"blocks,omitempty"`
}

// MemlockRemedy says how to lift the limit on locked memory. limits.conf alone does not reach a service.
const MemlockRemedy = "Set LimitMEMLOCK=infinity in the systemd unit of slurmd or sshd, and run ulimit -l unlimited before the job, since srun passes on the caller's limit."
