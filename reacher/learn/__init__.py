"""Everything stable-baselines3.

`training` and `importing` check their input first, and only then import torch.
"""
