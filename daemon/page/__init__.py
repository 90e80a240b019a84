"""The web page, and the routes that only it needs. Start at `routes.py`; the page itself is in `static/`.

Its files are served as they are. `static/vendor/` has `dist/cytoscape.esm.min.mjs` of the npm package, unchanged.
"""
