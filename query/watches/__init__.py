"""Standing queries: triggers, their confirmation, and backtests. Start at `evaluator.py`."""
