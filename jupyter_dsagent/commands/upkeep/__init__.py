"""The commands that look after the installation and the work folder."""
