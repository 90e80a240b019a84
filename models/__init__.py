"""One small Protocol per skill, its adapters, and the workers that run them."""
