package report

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"autotune/test/rig"
)

// browser drives headless Chromium through the DevTools protocol, on a pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	sent     int
	events   []message
}

type message struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

func newBrowser(t *testing.T) *browser {
	rig.Need(t, "chromium")
	theirCommands, commands, err := os.Pipe()
	check(t, err)
	replies, theirReplies, err := os.Pipe()
	check(t, err)
	home := t.TempDir()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	cmd := exec.CommandContext(ctx, "chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+home, "--disable-gpu", "--hide-scrollbars",
		"--no-first-run", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), "HOME="+home), []*os.File{theirCommands, theirReplies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	check(t, cmd.Start())
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // it was killed
		commands.Close()
		replies.Close()
	})
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := call[struct{ TargetID string }](b, "Target.createTarget", `{"url": "about:blank"}`)
	b.session = call[struct{ SessionID string }](b, "Target.attachToTarget", fmt.Sprintf(`{"targetId": %q, "flatten": true}`, target.TargetID)).SessionID
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		call[struct{}](b, domain+".enable", "{}")
	}
	return b
}

func (b *browser) next() (m message) {
	text, err := b.replies.ReadBytes(0)
	check(b.t, err)
	check(b.t, json.Unmarshal(text[:len(text)-1], &m))
	if m.Method != "" {
		b.events = append(b.events, m)
	}
	return m
}

func call[Result any](b *browser, method, params string) (result Result) {
	b.sent++
	_, err := fmt.Fprintf(b.commands, `{"id": %d, "sessionId": %q, "method": %q, "params": %s}`+"\x00", b.sent, b.session, method, params)
	check(b.t, err)
	reply := b.next()
	for reply.ID != b.sent {
		reply = b.next()
	}
	if reply.Error != nil {
		b.t.Fatalf("%s: %s", method, reply.Error)
	}
	check(b.t, json.Unmarshal(reply.Result, &result))
	return result
}

// page is what a reader gets.
type page struct {
	// FirstScreen is the text of the headings, paragraphs and commands that need no scrolling.
	FirstScreen, Text string
	Charts            int
	// Intruders are elements that could load or run something.
	Intruders []string
	Overflows bool
	// Trouble has each request but the page's own, and each console message.
	Trouble []string
}

const inspection = `(async () => {
	while (document.readyState != "complete") await new Promise(done => setTimeout(done, 20));
	const all = selector => [...document.querySelectorAll(selector)];
	return {
		FirstScreen: all("h1, p, pre").filter(e => e.getBoundingClientRect().bottom <= innerHeight).map(e => e.innerText).join("\n"),
		Text: document.body.textContent,
		Charts: all("svg").filter(e => e.getBoundingClientRect().width > 250 && e.querySelector("path") && e.querySelector("text")).length,
		Intruders: all("script, img, a, link, iframe, object, image, use").map(e => e.outerHTML),
		Overflows: document.documentElement.scrollWidth > innerWidth,
	};
})()`

func (b *browser) open(path string, width, height int) page {
	address := "file://" + path
	call[struct{}](b, "Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width": %d, "height": %d, "deviceScaleFactor": 1, "mobile": false}`, width, height))
	b.events = nil
	call[struct{}](b, "Page.navigate", fmt.Sprintf(`{"url": %q}`, address))
	p := call[struct{ Result struct{ Value page } }](b, "Runtime.evaluate",
		fmt.Sprintf(`{"expression": %q, "awaitPromise": true, "returnByValue": true}`, inspection)).Result.Value
	for _, event := range b.events {
		var params struct{ Request struct{ URL string } }
		switch event.Method {
		case "Network.requestWillBeSent":
			check(b.t, json.Unmarshal(event.Params, &params))
			if params.Request.URL != address {
				p.Trouble = append(p.Trouble, "request for "+params.Request.URL)
			}
		case "Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown":
			p.Trouble = append(p.Trouble, "console: "+string(event.Params))
		}
	}
	return p
}

func (b *browser) screenshot(path string) {
	size := call[struct {
		CSSContentSize struct{ Width, Height float64 }
	}](b, "Page.getLayoutMetrics", "{}").CSSContentSize
	png := call[struct{ Data []byte }](b, "Page.captureScreenshot",
		fmt.Sprintf(`{"captureBeyondViewport": true, "clip": {"x": 0, "y": 0, "width": %g, "height": %g, "scale": 1}}`, size.Width, size.Height))
	check(b.t, os.WriteFile(path, png.Data, 0o644))
}
