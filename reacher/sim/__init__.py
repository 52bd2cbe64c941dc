"""The Fetch robot on `mujoco.batch`, and the tasks that it does.

`layout`, `task`, `tasks` and `streams` import no MuJoCo, so settings can be checked without it.
"""
