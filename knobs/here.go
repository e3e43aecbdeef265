package knobs

import (
	"context"
	"os"

	"autotune/internal/inventory"
	"autotune/knobs/internal/discovery/survey"
)

// SurveyThisNode describes this machine without starting an agent.
func SurveyThisNode(ctx context.Context) (inventory.Node, error) {
	reply, err := survey.Take(ctx, survey.Request{})
	if err == nil {
		reply.Node.Host, err = os.Hostname()
	}
	return reply.Node, err
}
