"""Make `MjData` look as it would with a perturbed object, without moving anything."""

import mujoco
import numpy as np

from robotrial.checks.environment.leaks.quantities import (
    CONTACT_FIELDS,
    VELOCITY,
    ObjectParts,
    Perturbation,
)

_STATE = int(mujoco.mjtState.mjSTATE_INTEGRATION)
# What MuJoCo derives from the four quantities. Only the object's rows are disguised: the force on
# the robot, which a real sensor can measure, stays true.
_BODY_MOTION = ("cvel", "cacc", "subtree_linvel", "subtree_angmom")
_BODY_DYNAMICS = ("cinert", "crb", "cfrc_int", "cfrc_ext")
_JOINT_MOTION = ("qvel", "qacc", "qacc_smooth")
_JOINT_FORCES = ("qfrc_bias", "qfrc_passive", "qfrc_smooth", "qfrc_constraint")
_DERIVED = {"body": _BODY_MOTION + _BODY_DYNAMICS, "dof": _JOINT_MOTION + _JOINT_FORCES}
_DERIVED_WHOLE = ("ten_velocity", "actuator_velocity", "energy", "qM", "M")


def get_state(model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    """All that the next physics call depends on, controls and applied forces included."""
    state = np.empty(mujoco.mj_stateSize(model, _STATE))
    mujoco.mj_getState(model, data, state, _STATE)
    return state


def set_state(model: mujoco.MjModel, data: mujoco.MjData, state: np.ndarray) -> None:
    mujoco.mj_setState(model, data, state, _STATE)


class Disguise:
    """Puts one perturbation on one `MjData` and its model, and takes it off the data again."""

    def __init__(self, parts: ObjectParts, data: mujoco.MjData, perturbation: Perturbation) -> None:
        self._parts, self._data, self._perturbation = parts, data, perturbation
        self._scratch = mujoco.MjData(parts.model)
        self._rows = {name: parts.rows[kind] for kind, names in _DERIVED.items() for name in names}
        self._rows["sensordata"] = _sensor_rows(parts)
        for field in _DERIVED_WHOLE:
            if isinstance(array := getattr(data, field, None), np.ndarray):  # Varies by version.
                self._rows[field] = np.ones(len(array), bool)
        # For each overwritten field: the array, its rows, their true values and their false ones.
        self._worn: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]] = []

    def put_on(self) -> None:
        """Add to each field the change that the perturbation would make to it.

        Adding the change keeps stale fields exactly as stale as the environment left them.
        """
        data, perturbation = self._data, self._perturbation
        state = get_state(self._parts.model, data)
        true = self._derive(state, perturbed=False)
        self._parts.perturb(perturbation)
        for field, values in self._derive(state, perturbed=True).items():
            array, rows = getattr(data, field), self._rows[field]
            self._overwrite(array, rows, array[rows] + (values - true[field]))
        geoms = data.contact.geom
        touching = (self._parts.rows["geom"][geoms] & (geoms >= 0)).any(axis=1)  # A flex is -1.
        for field in CONTACT_FIELDS.get(perturbation.quantity, ()):
            array = getattr(data.contact, field)
            self._overwrite(array, touching, perturbation.of(array[touching]))

    def take_off(self) -> None:
        """Restore the true values, except where the environment has since written its own."""
        while self._worn:
            array, rows, true, false = self._worn.pop()
            array[rows] = np.where(array[rows] == false, true, array[rows])

    def _overwrite(self, array: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
        self._worn.append((array, rows, array[rows], values))
        array[rows] = values

    def _derive(self, state: np.ndarray, *, perturbed: bool) -> dict[str, np.ndarray]:
        """The object's rows of each derived field, as MuJoCo computes them from this state."""
        model, scratch = self._parts.model, self._scratch
        set_state(model, scratch, state)
        if perturbed and self._perturbation.quantity == VELOCITY:
            dofs = self._parts.rows["dof"]
            scratch.qvel[dofs] = self._perturbation.of(scratch.qvel[dofs])
        mujoco.mj_forward(model, scratch)
        mujoco.mj_subtreeVel(model, scratch)
        mujoco.mj_rnePostConstraint(model, scratch)
        return {field: getattr(scratch, field)[rows] for field, rows in self._rows.items()}


def _sensor_rows(parts: ObjectParts) -> np.ndarray:
    """All sensors but those that feel force or acceleration somewhere else than on the object."""
    model, bodies, kinds = parts.model, parts.rows["body"], mujoco.mjtObj
    on_object = {
        int(kinds.mjOBJ_BODY): bodies,
        int(kinds.mjOBJ_XBODY): bodies,
        int(kinds.mjOBJ_GEOM): parts.rows["geom"],
        int(kinds.mjOBJ_SITE): bodies[model.site_bodyid],
        int(kinds.mjOBJ_JOINT): bodies[model.jnt_bodyid],
    }
    chosen = model.sensor_needstage != int(mujoco.mjtStage.mjSTAGE_ACC)
    for sensor, kind in enumerate(model.sensor_objtype.tolist()):
        if kind in on_object:
            chosen[sensor] |= on_object[kind][model.sensor_objid[sensor]]
    return np.repeat(chosen, model.sensor_dim)
