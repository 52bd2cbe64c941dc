"""Differential inverse kinematics for a batch, by damped least squares.

The joints' change q minimises

    |J_move q - move|^2 + TILT_METRES^2 |J_turn q - turn|^2 + DAMPING_METRES^2 |q|^2.

The small weight of the turn lets the hand tilt where it could not otherwise get there.
"""

import numpy as np

TILT_METRES, DAMPING_METRES = 0.08, 0.02
_WEIGHTS = np.repeat([TILT_METRES, 1.0], 3)
_DAMPING = DAMPING_METRES**2 * np.eye(6)
# The outer product of two quaternions, times this, is the first times the inverse of the second.
_QUOTIENT = np.zeros((4, 4, 4))
_QUOTIENT[..., 0] = np.eye(4)
_QUOTIENT[1:, 0, 1:], _QUOTIENT[0, 1:, 1:] = np.eye(3), -np.eye(3)
_QUOTIENT[1:, 1:, 1:] = -np.cross(np.eye(3)[:, None], np.eye(3))


def turn_between(have: np.ndarray, want: np.ndarray) -> np.ndarray:
    """The shorter rotation in the world frame, as twice the tangent of its half angle."""
    products = (want[:, :, None] * have[:, None]).reshape(-1, 16)
    quotient = np.vecmat(products, _QUOTIENT.reshape(16, 4))
    return 2 * quotient[:, 1:] / np.copysign(abs(quotient[:, :1]) + 1e-9, quotient[:, :1])


def joint_moves(
    jacobian: np.ndarray,
    turn: np.ndarray,
    move: np.ndarray,
    room: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """`jacobian` is (N, joints, turn and move), and `room` the least and most for each joint."""
    weighted = jacobian * _WEIGHTS
    twist = np.concatenate([TILT_METRES * turn, move], axis=1)
    change, stopped = _solve(weighted, twist), np.zeros(jacobian.shape[:2], bool)
    while True:
        within = np.minimum(np.maximum(change, room[0]), room[1])
        if not np.count_nonzero(past := within != change):
            return change
        # Those joints go to the ends of their ranges, and the others make up for them.
        stopped |= past
        within *= stopped
        change = within + _solve(
            weighted * ~stopped[..., None], twist - np.vecmat(within, weighted)
        )


def _solve(weighted: np.ndarray, twist: np.ndarray) -> np.ndarray:
    normal = weighted.mT @ weighted + _DAMPING
    return (weighted @ np.linalg.solve(normal, twist[..., None]))[..., 0]
