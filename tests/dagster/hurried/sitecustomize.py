"""Shortens the pauses of Dagster's daemon that no setting reaches: 30 s for each backfill stage."""

import sys

if any("daemon" in word.rpartition("/")[2] for word in sys.orig_argv[:3]):
    from dagster._daemon import controller, sensor

    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = sensor.MIN_INTERVAL_LOOP_TIME = 2
