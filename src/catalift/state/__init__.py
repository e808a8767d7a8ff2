"""The state folder: one SQLite file of snapshots, results and the journal."""
