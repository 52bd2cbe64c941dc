"""The commands that measure a policy in order to show it: report, play and export."""
