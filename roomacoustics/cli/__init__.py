"""The `roomacoustics` command."""
