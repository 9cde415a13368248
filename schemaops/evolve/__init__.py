"""Changing schemas: inferring one, proposing edits to it, and telling two versions apart."""
