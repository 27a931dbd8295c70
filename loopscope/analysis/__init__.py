"""Explains a run: pure functions from messages and steps to findings, reasons, costs and differences."""
