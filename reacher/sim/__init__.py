"""The simulator on `mujoco.batch`, and the parts that it is composed of. It knows none by name.

Only `simulator`, `model`, `gaps` and `scene` import MuJoCo, so settings can be checked without it.
"""
