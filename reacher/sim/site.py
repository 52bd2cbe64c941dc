"""Where a site of the model is, and how it moves, in every simulation."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from reacher.sim.simulator import Simulator

# `_CROSS @ lever` is the matrix that takes an angular velocity to the lever's linear velocity.
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(9, 3).T


class Site:
    """Live arrays in the world frame. Velocities are per step, as in the stock environments."""

    def __init__(self, world: "Simulator", name: str) -> None:
        model, batch = world.model, world.batch
        body = model.site(name).bodyid[0]
        self._moves_it = np.zeros(model.nv)
        weld = model.body_weldid[body]
        dof = model.body_dofadr[weld] + model.body_dofnum[weld] - 1
        while dof >= 0:
            self._moves_it[dof] = 1
            dof = model.dof_parentid[dof]
        # MuJoCo gives each degree of freedom's motion about the centre of mass of its tree.
        self._motions, self._travel = batch.cdof, world.travel
        self._pivot = batch.subtree_com[:, model.body_rootid[body]]
        self._twist = np.zeros((world.count, 6))
        self._pivot_velocity = self._twist[:, 3:]
        self.position: np.ndarray = batch.site(name).xpos
        self.axes: np.ndarray = batch.site(name).xmat.reshape(-1, 3, 3)
        """Its x, y and z axes, as columns."""
        self.velocity, self.spin = np.zeros((world.count, 3)), self._twist[:, :3]

    def measure(self) -> None:
        """Jacobian x `qvel`, for the whole batch."""
        np.vecmat(self._travel * self._moves_it, self._motions, out=self._twist)
        self._turning = np.vecmat(self.position - self._pivot, _CROSS).reshape(-1, 3, 3)
        np.add(self._pivot_velocity, np.vecmat(self.spin, self._turning), out=self.velocity)

    def jacobian(self, dofs: np.ndarray) -> np.ndarray:
        """Its spin and then its velocity for a unit of each, which must move it: (N, dofs, 6)."""
        motions = self._motions.take(dofs, axis=1)
        motions[..., 3:] += motions[..., :3] @ self._turning
        return motions
