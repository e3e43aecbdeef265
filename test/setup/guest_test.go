package setup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"autotune/internal/study"
	"autotune/test/rig"
)

func TestIPoIBDriver(t *testing.T) {
	rig.Need(t, "udevadm", "/lib/systemd/systemd-networkd")
	script := func(settings ...study.NodeSetting) string {
		return generate(t, "script", settings) + "/autotune-node.sh"
	}
	got := rig.Must(t, rig.Guest(t, 10*time.Minute, fmt.Sprintf(`
		try() {
			ip netns exec a bash -c '"${@:2}" >&2; echo "$1 $?: $(</sys/class/net/ib0/mode) $(</sys/class/net/ib0/mtu)"' bash "$@"
		}
		ipoib-up
		try connected %[1]s
		try reached ping -c1 -w60 192.0.2.2
		try undo %[1]s undo
		try clamped %[2]s
		try networkd sh -ec '%[3]s' sh %[4]s ib0 32000
		ipoib-down
		ipoib-up enhanced=1
		try refused %[1]s`,
		script(connectedMode("ib0", "32000")...),
		script(setting(study.IPoIBMode, "ib0", "", "datagram"), setting(study.MTU, "ib0", "", "4092")),
		strings.ReplaceAll(runNetworkd, "'", `'\''`), generate(t, "networkd", connectedMode("ib0", "32000")))))
	const want = `connected 0: connected 32000
reached 0: connected 32000
undo 0: datagram 2044
clamped 1: datagram 2044
networkd 0: connected 32000
refused 1: datagram 2044
`
	if got.Stdout != want {
		t.Errorf("want:\n%s%s", want, got)
	}
	rig.WantText(t, got.Stderr, "asked for 4092, but it is 2044", "asked for connected, but it is datagram")
}
