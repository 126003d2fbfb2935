"""A located latitude and longitude survey as GeoJSON, for a GIS."""

from collections.abc import Iterator
from typing import Any

from contourpy import contour_generator
from numpy import ndarray, split

from radsearch_env.localization.geography import Projection
from radsearch_env.localization.result import ActivationMap, Result

Feature = dict[str, Any]

_ZONE_LEVELS = (0.5, 0.75, 0.9)


def to_geojson(result: Result, projection: Projection) -> dict[str, Any]:
    """Points for the sources, and polygons for their 95% regions and the map's highest zones."""
    summary = result.to_json()
    features = []
    for number, source in enumerate(summary.pop("sources"), 1):
        latitude, longitude, *height = source.pop("position")
        source |= {"number": number, "strength_unit": result.strength_unit}
        features.append(_feature("source", "Point", [longitude, latitude, *height], **source))
    for number, ring_m in enumerate(result.ellipses_m(), 1):
        ring = _coordinates(projection, ring_m)
        features.append(_feature("region", "Polygon", [ring], number=number, confidence=0.95))
    if result.map:
        features += _map_features(result.map, projection)
    return {"type": "FeatureCollection", "features": features, "radsearch": summary}


def _map_features(drawn: ActivationMap, projection: Projection) -> Iterator[Feature]:
    peak = _coordinates(projection, drawn.peak_m[None])[0]
    yield _feature("map peak", "Point", peak, method=drawn.method)
    contours = contour_generator(drawn.x_m, drawn.y_m, drawn.supported_values)
    for level in _ZONE_LEVELS:
        outlines: Any = contours.filled(level, 2.0)
        polygons = [
            [_coordinates(projection, ring) for ring in split(points, starts[1:-1])]
            for points, starts in zip(*outlines, strict=True)
        ]
        if polygons:
            yield _feature("zone", "MultiPolygon", polygons, least_activation=level)


def _coordinates(projection: Projection, points_m: ndarray) -> list[list[float]]:
    return projection.to_east_north(points_m).round(9).tolist()


def _feature(kind: str, shape: str, coordinates: Any, **properties: Any) -> Feature:
    geometry = {"type": shape, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": {"kind": kind, **properties}}
