package links_test

import (
	"regexp"
	"testing"
	"time"

	"autotune/test/rig"
)

func TestLinksAreMeasuredOverVerbs(t *testing.T) {
	rig.Need(t, "ib_send_bw")
	result := rig.Must(t, rig.Guest(t, 5*time.Minute, `set -e
		rxe-up
		printf '#!/bin/sh\nexec sh -c "$2"\n' >/tmp/rsh
		chmod +x /tmp/rsh
		`+rig.Binary(t)+` check --links --json --hosts a,b --rsh /tmp/rsh --devices a=rxe0a,b=rxe0b`))
	if !regexp.MustCompile(`rxe0a:1 reaches [\d.]*[1-9][\d.]* .b/s each way, at a latency of [1-9]`).MatchString(result.Stdout) {
		t.Errorf("the RDMA link was not measured: %s", result)
	}
}
