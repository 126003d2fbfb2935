"""Ray paths a second through the default scene, beside Open3D's `list_intersections`."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.grid_speed import best_seconds
from benchmarks.markdown import print_markdown
from radsearch_env import PipeScene
from radsearch_env.physics.sites import default_sites

SOURCES = 1_000


def open3d_run(mesh, sources_m, sites_m):
    """Only the call that lists the hits: sorting them into paths would cost Open3D more."""
    import open3d

    scene = open3d.t.geometry.RaycastingScene(nthreads=1)
    vertices, faces = mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32)
    scene.add_triangles(open3d.core.Tensor(vertices), open3d.core.Tensor(faces))
    origins, ends = np.broadcast_arrays(sources_m[:, None], sites_m)
    rays = open3d.core.Tensor(np.dstack([origins, ends - origins]).astype(np.float32))
    return lambda: scene.list_intersections(rays, nthreads=1)


def main():
    scene, sites_m = PipeScene.default(), default_sites()
    sources_m = scene.bores.draw(SOURCES, np.random.default_rng(0))
    runs = {
        "Exact pipes": lambda: scene.walls.trace(sources_m, sites_m, False),
        "Exact pipes, with gradients": lambda: scene.walls.trace(sources_m, sites_m, True),
    }
    if find_spec("manifold3d"):
        from benchmarks.pipe_mesh import write_mesh

        with tempfile.TemporaryDirectory() as folder:
            mesh = write_mesh(scene, path := Path(folder) / "plant.stl")
            walls = scene.replace(mesh=path).walls
        runs[f"Mesh of {len(mesh.faces):,} faces"] = lambda: walls.trace(sources_m, sites_m, False)
        if find_spec("open3d"):
            runs["Open3D `list_intersections`, that mesh"] = open3d_run(mesh, sources_m, sites_m)

    rates = {name: SOURCES * len(sites_m) / best_seconds(run) for name, run in runs.items()}
    exact = rates["Exact pipes"]
    rows = [(name, f"{rate / 1e6:.1f}", f"{exact / rate:.1f}×") for name, rate in rates.items()]
    print_markdown("Ray paths", ("Walls", "Million rays a second", "Exact pipes' lead"), rows)
    if len(rates) < 4:
        print("\nInstall manifold3d and open3d for the other rows.")


if __name__ == "__main__":
    main()
