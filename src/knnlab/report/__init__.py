"""Render the results of the stages as Markdown, SVG figures and a self-contained HTML page."""
