package nodes

import (
	"os"
	"path/filepath"
	"testing"
)

// The guest's tests have a real file server. These are the folders that are none.
func TestStorageDirMustLeadToAServer(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	const study = "--hosts tb[1-2] --scope all --dry-run --workload "
	for name, phase := range map[string]string{
		"files.yaml": "{kind: file, pattern: write, sizes: [4KiB]}",
		"mixed.yaml": "{kind: file, pattern: stream, sizes: [4KiB]}",
		"large.yaml": "{kind: file, pattern: read, sizes: [253MiB, 254MiB, 255MiB, 256MiB, 250MiB]}",
	} {
		if err := os.WriteFile(filepath.Join(c.Dir, name), []byte("phases: ["+phase+"]"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	c.sh("tb1", "mkdir local; mkdir /var/tmp/small")
	c.sh("tb2", "mkdir /var/tmp/small")
	c.expect(2, study+"files.yaml", "name a folder on your file server with --storage-dir")
	c.expect(2, study+"mixed.yaml", "goes with the patterns write and read")
	c.expect(2, study+"large.yaml --storage-dir local", "the limit is 1GiB")
	c.expect(2, study+"storage --storage-dir missing", "is no folder on this node")
	c.expect(2, study+"files.yaml --storage-dir local", "crossed no IP network")
	c.sh("tb2", "mount -t tmpfs -o size=1m none /var/tmp/small")
	c.expect(2, study+"files.yaml --storage-dir /var/tmp/small", "tb2:", "the nodes' files need")
	if left := c.sh("tb1", "find local /var/tmp/small -mindepth 1"); left != "" {
		t.Errorf("left behind: %s", left)
	}
	c.await("processes are left", c.leftovers)
}
