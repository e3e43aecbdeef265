package main

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// inputFile returns the file on standard input, which each run of a command opens anew.
// Where input is waiting that the runs cannot have, it says so.
func (a *app) inputFile() string {
	if a.stdin == nil {
		return ""
	}
	info, err := a.stdin.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return ""
	}
	descriptor := int(a.stdin.Fd())
	if info.Mode().IsRegular() {
		path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(descriptor))
		named, err := os.Stat(path) // a here-document's file has been deleted
		if offset, _ := a.stdin.Seek(0, io.SeekCurrent); err == nil && os.SameFile(info, named) && offset == 0 {
			return path
		}
	}
	// A pipe is left unread: it may hold the answers to our questions, or the rest of the script that started us.
	const slowWriterMilliseconds = 100
	poll := []unix.PollFd{{Fd: int32(descriptor), Events: unix.POLLIN}}
	if _, err := unix.Poll(poll, slowWriterMilliseconds); err != nil || poll[0].Revents&unix.POLLIN != 0 {
		a.term.Note("The runs get nothing on standard input, since a pipe or here-document can be read only once. " +
			"If the command needs that input, save it in a file and end the command line with < FILE.")
	}
	return ""
}
