"""Files and their contents: cells, text, tables and zips. Nothing here knows of a course."""
