"""The `oddsmith` command. Modules here import heavy libraries inside functions, to keep `--help` quick."""
