"""What is kept on disk. A file is written once, under a temporary name, and never changed afterwards."""
