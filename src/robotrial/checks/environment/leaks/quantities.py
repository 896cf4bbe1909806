"""The object, and where MuJoCo keeps each of its privileged quantities."""

from dataclasses import dataclass

import mujoco
import numpy as np

VELOCITY = "velocity"
# Fields of MjModel. A field's prefix says what its rows are.
MODEL_FIELDS = {
    VELOCITY: (),
    "mass": ("body_mass", "body_inertia", "body_subtreemass", "body_invweight0", "dof_invweight0"),
    "friction": ("geom_friction", "pair_friction", "dof_frictionloss", "dof_damping"),
    "contact stiffness": ("geom_solref", "geom_solimp", "pair_solref", "pair_solimp"),
}
# Fields of each contact in MjData.
CONTACT_FIELDS = {"friction": ("friction",), "contact stiffness": ("solref", "solimp")}

Parameters = dict[str, np.ndarray]


@dataclass(frozen=True)
class Perturbation:
    """Replaces each value x of a quantity by `factor * x + offset`."""

    quantity: str
    factor: float
    offset: float = 0.0

    def of(self, values: np.ndarray) -> np.ndarray:
        # Each component gets its own offset, so that a difference of two cannot cancel it.
        spread = 1 + np.arange(values.size).reshape(values.shape) / max(values.size, 1)
        return np.asarray(self.factor * values + self.offset * spread)


# Both ways, so that clipping or a threshold cannot hide a leak. Powers of two scale exactly.
PERTURBATIONS = (
    Perturbation(VELOCITY, 1.0, 1.0),  # m/s or rad/s
    Perturbation(VELOCITY, 1.0, -1.0),
    Perturbation("mass", 16.0),
    Perturbation("mass", 1 / 16),
    Perturbation("friction", 16.0, 0.5),  # The offset moves a friction of zero too.
    Perturbation("friction", 1 / 16),
    Perturbation("contact stiffness", 16.0),
    Perturbation("contact stiffness", 1 / 16),
)


class ObjectParts:
    """Masks over a model's rows that select the object: a body, all it is fixed to or carries."""

    def __init__(self, model: mujoco.MjModel, body: int) -> None:
        self.model = model
        bodies = np.arange(model.nbody) == (model.body_weldid[body] or body)
        for index in range(1, model.nbody):  # A parent always precedes its children.
            bodies[index] |= bodies[model.body_parentid[index]]
        geoms = bodies[model.geom_bodyid]
        self.rows: dict[str, np.ndarray] = {
            "body": bodies,
            "dof": bodies[model.dof_bodyid],
            "geom": geoms,
            "pair": geoms[model.pair_geom1] | geoms[model.pair_geom2],
        }

    @classmethod
    def find(cls, model: mujoco.MjModel, name: str) -> "ObjectParts | None":
        """The parts of the body with this name. None if the model has none."""
        body = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name)
        return cls(model, body) if body > 0 else None

    def read(self) -> Parameters:
        """Copies of the object's rows in all the model's privileged fields."""
        fields = (field for fields in MODEL_FIELDS.values() for field in fields)
        return {field: getattr(self.model, field)[self._rows_of(field)] for field in fields}

    def write(self, parameters: Parameters) -> None:
        for field, values in parameters.items():
            getattr(self.model, field)[self._rows_of(field)] = values

    def perturb(self, perturbation: Perturbation) -> None:
        true = self.read()
        self.write({f: perturbation.of(true[f]) for f in MODEL_FIELDS[perturbation.quantity]})

    def _rows_of(self, field: str) -> np.ndarray:
        return self.rows[field.partition("_")[0]]
