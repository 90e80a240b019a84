"""The typed tools: the one way to the memory. They read no English. Start at `catalogue.py`.

`browse/` holds the reads that the API's lists and the page make.
"""
