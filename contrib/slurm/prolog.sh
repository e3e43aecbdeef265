#!/bin/sh
# Slurm Prolog: logs node settings that have drifted from a study's. It changes nothing.

# Slurm gives a prolog no PATH. Set AUTOTUNE_STUDY, the study's folder, in /etc/default/autotune.
PATH=/usr/local/bin:/usr/bin:/bin
export PATH
AUTOTUNE=autotune
# shellcheck source=/dev/null
[ ! -r /etc/default/autotune ] || . /etc/default/autotune

[ -n "${AUTOTUNE_STUDY:-}" ] || exit 0

if ! report=$(timeout 10 "$AUTOTUNE" verify "$AUTOTUNE_STUDY" --runner local 2>&1); then
	printf 'before job %s: %s\n' "${SLURM_JOB_ID:-?}" "$report" | logger -t autotune -p daemon.warning
fi

# Any other status would drain the node and requeue the job.
exit 0
