#!/usr/bin/env python3
"""`actionmine refresh` for `ray job submit`. See docs/operations.md."""

from pipeline.cli.job import run_job

run_job("refresh")
