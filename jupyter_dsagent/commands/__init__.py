"""The subcommands that the magics and the command line share."""
