"""A figure as plain marks on axes, drawn as a Matplotlib figure or, far quicker, as SVG for a report."""
