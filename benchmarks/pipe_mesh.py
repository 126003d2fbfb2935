"""A watertight mesh of a scene's pipes, for comparing mesh and exact ray paths."""

from pathlib import Path

import numpy as np
import trimesh

from radsearch_env.physics.capsules import Capsules
from radsearch_env.physics.pipe_walls import capsule_triangles
from radsearch_env.physics.scene import PipeScene


def write_mesh(scene: PipeScene, path: Path) -> trimesh.Trimesh:
    """Needs manifold3d, for the unions and the difference."""

    def union(capsules: Capsules) -> trimesh.Trimesh:
        surfaces = capsule_triangles(capsules, sides=48, cap_rings=12).reshape(len(capsules), -1, 3)
        # Hulls, since a surface's seam is closed only to within rounding.
        return trimesh.boolean.union(
            [trimesh.convex.convex_hull(np.unique(points.round(9), axis=0)) for points in surfaces]
        )

    mesh = trimesh.boolean.difference([union(scene.walls.outsides), union(scene.bores)])
    mesh.export(path)
    return mesh
