package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"autotune/internal/study"
	"autotune/internal/usage"
	"autotune/knobs/internal/journal"
	"autotune/knobs/internal/kernel"
	"autotune/knobs/internal/restorer"
)

// lockPatience lets an agent or restorer that is just leaving finish.
const lockPatience = 3 * time.Second

var (
	errNotRoot = usage.Errorf("node settings need root; run as root, or add --sudo")
	errLapsed  = errors.New("the lease has lapsed, and the node has restored itself")
)

type service struct {
	kernel kernel.Kernel

	mutex sync.Mutex
	// journal is nil while there is no lease.
	journal  *journal.Journal
	epoch    Epoch
	restorer *restorer.Restorer
	exiting  bool
}

func (s *service) abilities(_ context.Context, settings []study.NodeSetting) ([]kernel.Ability, error) {
	dir, err := journal.Dir(s.kernel)
	if err != nil {
		return nil, err
	}
	recovered := s.kernel
	recovered.Beneath = journal.Beneath(dir, s.kernel)
	abilities := make([]kernel.Ability, len(settings))
	for i, setting := range settings {
		if os.Geteuid() == 0 {
			abilities[i] = recovered.Ability(setting)
		} else {
			abilities[i].Obstacle = errNotRoot.Error()
		}
	}
	return abilities, nil
}

func (s *service) observe(_ context.Context, settings []study.NodeSetting) ([]string, error) {
	found := make([]string, len(settings))
	for i, setting := range settings {
		var err error
		if found[i], err = s.kernel.Observe(setting); err != nil {
			found[i] = "(" + err.Error() + ")"
		}
	}
	return found, nil
}

func (s *service) open() (j *journal.Journal, dir string, err error) {
	if os.Geteuid() != 0 {
		return nil, "", errNotRoot
	}
	if dir, err = journal.Dir(s.kernel); err == nil {
		j, err = journal.Open(dir, s.kernel, lockPatience)
	}
	return j, dir, err
}

func (s *service) begin(_ context.Context, terms Terms) (Grant, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.exiting {
		return Grant{}, errLapsed
	}
	if terms.Lab && s.kernel.OwnsMachine() {
		return Grant{}, errors.New("this lab node is the machine itself, whose settings are left alone")
	}
	j, dir, err := s.open()
	if errors.Is(err, journal.ErrHeld) {
		return Grant{Taken: true}, nil
	} else if err != nil {
		return Grant{}, err
	}
	grant := Grant{Recovered: j.PopTrial()}
	if failed := grant.Recovered.Failed; len(failed) > 0 {
		err = fmt.Errorf("an earlier run could not be undone: %s", strings.Join(failed, "; "))
	} else if !terms.Lab {
		if s.restorer, err = restorer.Arm(dir); err != nil {
			err = fmt.Errorf("cannot start the process that restores the node if the agent is killed: %w", err)
		}
	}
	if err != nil {
		j.Close()
		return Grant{}, err
	}
	s.journal, s.epoch = j, terms.Epoch
	grant.Exposed = s.restorer != nil && s.restorer.Exposed
	return grant, nil
}

// leased runs a step if the lease of that epoch still holds.
func (s *service) leased(epoch Epoch, step func() error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.journal == nil || epoch != s.epoch {
		return errLapsed
	}
	return step()
}

func (s *service) set(ctx context.Context, change Change) (outcome Outcome, err error) {
	err = s.leased(change.Epoch, func() error {
		err := s.write(change.Settings)
		// Interrupts come and go with the channels, so the first writes may have missed some.
		if slices.ContainsFunc(change.Settings, func(s study.NodeSetting) bool { return s.Mechanism == study.IRQAffinity }) {
			err = s.write(change.Settings)
		}
		if errors.As(err, new(*journal.Refusal)) {
			outcome.Refused = err.Error()
		} else if err != nil {
			return err
		}
		outcome.Epoch = s.epoch
		outcome.Found, err = s.observe(ctx, change.Settings)
		return err
	})
	return outcome, err
}

func (s *service) write(settings []study.NodeSetting) error {
	var writes []kernel.Write
	for _, setting := range settings {
		expanded, err := s.kernel.Expand(setting)
		if err != nil {
			return err
		}
		writes = append(writes, expanded...)
	}
	return s.journal.Set(writes)
}

func (s *service) held(_ context.Context, epoch Epoch) (struct{}, error) {
	return struct{}{}, s.leased(epoch, func() error {
		_, err := s.journal.Check()
		return err
	})
}

func (s *service) commit(_ context.Context, epoch Epoch) (struct{}, error) {
	return struct{}{}, s.leased(epoch, func() error { return s.journal.Commit() })
}

func (s *service) end(_ context.Context, epoch Epoch) (*journal.Report, error) {
	var report journal.Report
	// Without that lease, there is nothing of the caller's to undo.
	_ = s.leased(epoch, func() error {
		report = s.journal.PopTrial()
		s.release()
		return nil
	})
	return &report, nil
}

// exit neither reads nor writes the connection, which may be dead.
func (s *service) exit() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.exiting = true
	if s.journal != nil {
		s.journal.Recover()
		s.release()
	}
}

func (s *service) release() {
	if s.restorer != nil {
		s.restorer.Dismiss()
	}
	s.journal.Close()
	s.journal, s.restorer = nil, nil
}

func (s *service) restore(_ context.Context, appliedToo bool) (journal.Report, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	j, _, err := s.open()
	switch {
	case errors.Is(err, journal.ErrHeld) && appliedToo:
		return journal.Report{}, fmt.Errorf("%w; stop that run, or wait for it to end", err)
	case errors.Is(err, journal.ErrHeld):
		return journal.Report{Left: []string{err.Error() + ", and will restore it when it ends"}}, nil
	case err != nil:
		return journal.Report{}, err
	}
	defer j.Close()
	if appliedToo {
		return j.PopAll(), nil
	}
	return j.PopTrial(), nil
}
