"""The learners. `agent`, `sb3` and `built_in` import torch only once a learner is built."""
