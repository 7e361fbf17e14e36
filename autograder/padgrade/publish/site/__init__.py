"""The course as a static JupyterLite site, with Python running in the student's browser."""
