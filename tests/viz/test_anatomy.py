"""The drawn fly against flybody's own meshes, and the camera against closed forms."""

from types import SimpleNamespace

import mujoco
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from fly.body import JOINTS, proboscis
from fly.body.flybody import read_flybody
from fly.body.state import rotation_matrix
from fly.viz import props
from fly.viz.anatomy import MOUTH, SHIPPED, Anatomy, part_names
from fly.viz.camera import LIGHT, Camera
from fly.viz.decimate import decimated
from fly.viz.mesh import joined

POSE = np.array([1.0, 2, 3]), np.array([0.5, 0.5, -0.5, 0.5])


@pytest.fixture(scope="module")
def whole(flybody_path):
    """flybody with its meshes, which are kept apart from its XML."""
    spec, meshes = read_flybody(flybody_path), np.load(flybody_path / "meshes/meshes.npz")
    for x in pd.read_csv(flybody_path / "meshes/geoms.csv").itertuples():
        points, faces = (meshes[f"{x.mesh}/{name}"].ravel() for name in ("vertices", "faces"))
        mesh = spec.add_mesh(name=x.mesh, uservert=0.1 * points, userface=faces.astype(int))
        mesh.scale, mesh.inertia = [1, 1, 1], mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        geom = spec.body(x.body).add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=x.mesh, mass=0)
        geom.material, geom.pos, geom.quat = x.material, [x.x, x.y, x.z], [x.qw, x.qx, x.qy, x.qz]
        geom.contype = geom.conaffinity = 0
    return spec.compile()


@pytest.mark.parametrize("extension", [0, 1, (0.9, 0.2, 0.6)])
def test_the_drawn_fly_lies_on_flybodys_surface_in_any_pose(whole, extension):
    angles_rad = np.random.default_rng(0).uniform(-0.7, 0.7, len(JOINTS))
    data = mujoco.MjData(whole)
    data.qpos[:7] = np.hstack(POSE)
    mouth = zip(MOUTH, np.asarray(proboscis.angles_rad(extension))[[0, 1, 2, 2]], strict=True)
    for name, angle_rad in (*zip(JOINTS, angles_rad, strict=True), *mouth):
        data.joint(name).qpos = angle_rad
    mujoco.mj_kinematics(whole, data)
    surface = []
    for geom in np.flatnonzero(whole.geom_type == mujoco.mjtGeom.mjGEOM_MESH):
        mesh = whole.mesh(whole.geom_dataid[geom])
        points = whole.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        surface.append(points @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom])
    anatomy = Anatomy()
    drawn, surface = anatomy.posed(*POSE, angles_rad, extension).vertices, np.vstack(surface)
    apart_cm = KDTree(surface).query(drawn)[0]
    # The fly is 0.3 cm long.
    assert max(apart_cm[anatomy.parts == x].mean() for x in range(len(part_names()))) < 0.001
    assert np.percentile(KDTree(drawn).query(surface)[0], 99) < 0.01


def test_the_shipped_meshes_are_small_and_can_be_made_again(whole):
    assert SHIPPED.stat().st_size < 1e6
    with np.load(SHIPPED) as shipped:
        for name, made in decimated(whole).items():
            assert made.size == pytest.approx(shipped[name].size, rel=0.02), name


def test_the_drawn_proboscis_ends_where_the_fly_tastes():
    anatomy = Anatomy()
    body = SimpleNamespace(position_cm=POSE[0], rotation=rotation_matrix(POSE[1]))
    tips = []
    for extension in ((0, 0, 0), (0.2, 0.9, 0), (1, 1, 0)):
        drawn = anatomy.posed(*POSE, np.zeros(len(JOINTS)), extension).vertices
        tips.append(np.asarray(proboscis.mouth_cm(body, extension)))
        lower = drawn[anatomy.parts >= part_names().index("haustellum")]
        assert np.linalg.norm(lower - tips[-1], axis=1).min() < 0.005
    assert np.linalg.norm(tips[0] - tips[-1]) > 0.05


def test_only_wings_that_move_are_blurred():
    anatomy, angles_rad = Anatomy("coarse"), np.zeros((8, len(JOINTS)))
    sharp = anatomy.posed(*POSE, angles_rad)
    angles_rad[:, JOINTS.index("wing_yaw_left")] = np.linspace(-1, 1, 8)
    blurred = anatomy.posed(*POSE, angles_rad)
    assert len(sharp.vertices) == len(anatomy.parts)
    assert len(blurred.vertices) == len(anatomy.parts) + 7 * anatomy.on_wings.sum()
    assert blurred.solid.sum() == (~anatomy.on_wings).sum()


def test_a_ball_and_its_shadow_have_their_areas_and_hide_what_is_behind():
    camera = Camera(np.zeros(3), 0, np.pi / 2, 20, (400, 400))  # from above, 20 pixels to a unit
    red = props.ball((1, 0, 0)).placed(np.array([3, 3, 14]), scale=2)
    hidden = props.ball((0, 0, 1)).placed(np.array([3, 3, 13]))
    for meshes in [(red, hidden), (hidden, red)]:
        r, g, b = camera.picture(joined(*meshes), 1000).T
        assert (r - g > 0.3).sum() / 400 == pytest.approx(np.pi * 4, rel=0.02)
        assert not (b - g > 0.3).any()
        shaded = (abs(r - g) < 0.1) & (g < 0.8)
        assert shaded.sum() / 400 == pytest.approx(np.pi * 4 / LIGHT[2], rel=0.02)
