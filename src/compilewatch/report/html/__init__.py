"""A report as one HTML file. The modules here read the views, templates/ lays them out, and assets/ runs the page."""
