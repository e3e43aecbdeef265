package agent

import (
	"debug/elf"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"golang.org/x/sys/unix"

	"autotune/runners/internal/self"
	"autotune/runners/internal/wire"
)

// shrinkWhenIdle hands a finished workload's buffers back to the node, whose memory the user's program
// may need. Go would keep them for minutes.
func shrinkWhenIdle(server *wire.Server) {
	const worthACollection = 1 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(allocated)
	collectedAt := allocated[0].Value.Uint64() // an agent that only answers a survey has nothing to give back
	for range time.Tick(time.Second) {
		if server.Idle() < 1500*time.Millisecond {
			continue
		}
		metrics.Read(allocated)
		if now := allocated[0].Value.Uint64(); now-collectedAt > worthACollection {
			debug.FreeOSMemory()
			unmapUnusedCode()
			collectedAt = now
		}
	}
}

// unmapUnusedCode lets go of the binary's read-only pages, most of which serve only the controller but count
// as resident in a job's accounts. They stay in the page cache, and those in use come straight back.
func unmapUnusedCode() {
	binary, err := elf.Open(self.Image)
	if err != nil {
		return
	}
	defer binary.Close()
	if binary.Type != elf.ET_EXEC {
		return // the addresses below hold only for a binary that is not relocated
	}
	page := uint64(os.Getpagesize())
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 && segment.Vaddr%page == 0 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(segment.Vaddr), uintptr(segment.Filesz/page*page), unix.MADV_DONTNEED)
		}
	}
}
