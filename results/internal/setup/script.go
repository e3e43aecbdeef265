package setup

import (
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"autotune/internal/study"
)

const (
	executable = 0o755
	readable   = 0o644
	private    = 0o600
)

var (
	//go:embed templates/node.sh
	scriptText string
	//go:embed templates/node.service
	unitText string
	//go:embed templates/playbook.yml
	playbookText string

	script = template.Must(template.New("script").Funcs(template.FuncMap{"shellLine": shellLine}).Parse(scriptText))
)

// ethtoolOptions has the option that sets each of ethtool's mechanisms.
var ethtoolOptions = map[study.Mechanism]string{study.Offload: "-K", study.Ring: "-G", study.Channels: "-L", study.Coalesce: "-C"}

// shellLine is the command that prints a setting's places and values.
func shellLine(s study.NodeSetting) string {
	link := "/sys/class/net/" + s.Device
	var place string
	switch s.Mechanism {
	case study.IRQAffinity:
		return "local_irqs " + s.Device
	case study.Governor:
		return fmt.Sprintf("governors '%s'", s.Value)
	case study.IdleLatency:
		return fmt.Sprintf("idle_states '%s'", s.Value)
	case study.IPoIBMode:
		place = link + "/mode"
	case study.MTU:
		place = link + "/mtu"
	case study.TxQueue:
		place = link + "/tx_queue_len"
	case study.Sysctl:
		place = "/proc/sys/" + strings.ReplaceAll(s.Key, ".", "/")
	default:
		place = strings.Join([]string{"ethtool", ethtoolOptions[s.Mechanism], s.Device, s.Key}, "/")
	}
	return fmt.Sprintf("echo '%s %s'", place, s.Value)
}

func scriptFiles(all settings) []File {
	var b strings.Builder
	if err := script.Execute(&b, all); err != nil {
		panic(err) // the template is ours, and a Builder takes every write
	}
	return []File{{"autotune-node.sh", executable, b.String()}}
}

func systemdFiles(all settings) []File {
	return append(scriptFiles(all), File{"autotune-node.service", readable, unitText})
}

func ansibleFiles(all settings) []File {
	return append(systemdFiles(all), File{"autotune.yml", readable, playbookText})
}

func sysctlLines(all settings) string {
	var b strings.Builder
	for _, s := range all {
		fmt.Fprintf(&b, "%s = %s\n", s.Key, s.Value)
	}
	return b.String()
}

func sysctlFiles(all settings) []File {
	return []File{{"90-autotune.conf", readable, sysctlLines(all)}}
}

// tunedFiles leaves all but the sysctls to the script. tuned's own plugins cannot set an IPoIB mode,
// and [net] passes over bonds and VLANs without a word.
func tunedFiles(all settings) []File {
	sysctls, rest := all.split(isSysctl)
	text := "\n[main]\nsummary=Node settings measured by autotune\n"
	if len(sysctls) > 0 {
		text += "\n# tuned lets the files of /etc/sysctl.d override these, unless reapply_sysctl is 0.\n[sysctl]\n" + sysctlLines(sysctls)
	}
	var files []File
	if len(rest) > 0 {
		text += "\n[script]\nscript=${i:PROFILE_DIR}/autotune-node.sh\n"
		files = scriptFiles(rest)
		files[0].Path = "autotune/" + files[0].Path
	}
	return append(files, File{"autotune/tuned.conf", readable, text})
}
