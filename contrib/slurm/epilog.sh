#!/bin/sh
# Slurm Epilog: puts back the node settings of a tuning run that ended with its job.
# Settings made with `autotune apply` stay.

# Slurm gives an epilog no PATH. Set other values in /etc/default/autotune.
PATH=/usr/local/bin:/usr/bin:/bin
export PATH
AUTOTUNE=autotune
# shellcheck source=/dev/null
[ ! -r /etc/default/autotune ] || . /etc/default/autotune

[ -d /run/autotune ] || exit 0

if ! report=$(timeout 60 "$AUTOTUNE" restore --interrupted --runner local 2>&1); then
	printf 'after job %s: %s\n' "${SLURM_JOB_ID:-?}" "$report" | logger -t autotune -p daemon.err
	# This drains the node, so that no job runs on settings that nobody chose.
	exit 1
fi
