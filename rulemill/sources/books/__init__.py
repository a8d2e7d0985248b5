"""The file formats of workbooks, each read into the filled cells of a sheet."""
