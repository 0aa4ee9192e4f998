"""Logs in and ledgers out: formats, validation and stamps, without Beam pipelines."""
