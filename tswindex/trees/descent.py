"""Taking points down a forest of nested clusters, to the child with the nearest key at each node.

With c the centre of a node, the key k that is nearest to x − c has the least score

    ‖x − c − k‖² − ‖x − c‖² = (‖k‖² + 2 c · k) − 2 x · k.

The first term belongs to the child, and x is rounded to 16 bits once for all the trees. By the Cauchy–Schwarz
inequality a score is then off by at most 2 ‖rounding of x‖ ‖k‖. Only where that leaves a doubt is x − c made.
"""

from typing import NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.rows import Fields
from ..measures import Array

REACH, HEIGHT, SLACK, SCALE, KEY_SCALE, SQUARED_KEY, OWN_TERM = range(7)
"""The columns of `Routes.numbers`. The last two are ‖k‖² and ‖k‖² + 2 c · k, which `write_terms` fills in."""


class Routes(NamedTuple):
    """The arrays that `ClusterForest` describes, checked, and what follows from them."""

    origin: Array
    lenient: bool
    children: Array
    """The roots, and then `children[starts[node]:starts[node + 1]]` for each node."""
    starts: Array
    codes: Array
    keys: Array
    keys_are_centres: bool
    numbers: Array
    """A line for each node."""


class _Point(NamedTuple):
    coordinates: Array
    rounded: Array
    step: float
    """The point is about the origin plus `step` · `rounded`."""
    squared: float
    """Its squared distance from the origin."""


class _Room(NamedTuple):
    path: Array
    """The nodes that a point has entered, from the root's child on."""
    residual: Array
    direction: Array


@jit(allocates=False)
def write_terms(parent: Array, codes: Array, keys: Array, numbers: Array) -> None:
    """A centre is the sum of the scaled codes on its way from the root."""
    for node in range(len(parent)):
        above, product, scale = parent[node], 0.0, numbers[node, KEY_SCALE]
        while above >= 0 and parent[above] >= 0:
            product += numbers[above, SCALE] * _whole_product(codes[above], keys, node)
            above = parent[above]
        numbers[node, SQUARED_KEY] = _whole_product(keys[node], keys, node) * scale**2
        numbers[node, OWN_TERM] = numbers[node, SQUARED_KEY] + 2 * scale * product


@jit
def descend(fields: Fields, points: Array, attachments: Array, leaves: Array) -> None:
    """Write the `Placement` of `points`, a tree at a time, so that its upper keys stay in the cache."""
    routes, axes, count = Routes(*fields), points.shape[1], attachments.shape[1]
    room = _Room(np.empty(len(routes.children), np.int64), np.empty(axes), np.empty(axes, np.float32))
    rounded, steps, squares = np.empty(points.shape, np.int16), np.empty(len(points)), np.empty(len(points))
    for point in range(len(points)):
        squares[point], leaves[point] = _write_residual(routes, points[point], room, 0), 0.0
        steps[point] = _round(room.residual, squares[point], rounded[point])
    for tree in range(count):
        for point in range(len(points)):
            own = _Point(points[point], rounded[point], steps[point], squares[point])
            attachments[point, tree], leaf = _down_one_tree(routes, routes.children[tree], own, room)
            leaves[point] += leaf / count


@jit(allocates=False, reassociate=True)
def _round(vector: Array, squared: float, rounded: Array) -> float:
    """Write `vector` in whole steps that fit 16 bits, and whose products with keys fit 32; give the step."""
    step = (np.sqrt(squared) + 1e-150) * max(1 / 32_000, np.sqrt(len(vector)) / 2**23)
    for axis in range(len(vector)):
        rounded[axis] = np.int32(np.rint(vector[axis] * (1 / step)))
    return step


@jit(allocates=False)
def _down_one_tree(routes: Routes, root: int, point: _Point, room: _Room) -> tuple[int, float]:
    """The node that `point` hangs from, and the length of its own edge.

    Its squared distance from the centre of the node at hand is within `doubt` of `squared`.
    """
    numbers, starts = routes.numbers, routes.starts
    attachment = node = root
    squared, doubt, depth = point.squared, 0.0, 0
    most_to_attachment, attachment_depth = squared, 0
    while starts[node] < starts[node + 1]:
        children = routes.children[starts[node] : starts[node + 1]]
        nearest, score, error = _likeliest(routes, children, point)
        squared, doubt = squared + score, doubt + error
        if nearest < 0 or not routes.keys_are_centres:
            doubt = np.inf
        if nearest < 0:
            nearest = _nearest(
                routes, children, room, _write_residual(routes, point.coordinates, room, depth)
            )
        room.path[depth], depth = nearest, depth + 1
        reach = numbers[nearest, REACH]  # infinite for an edge of no length
        if squared - doubt <= reach < squared + doubt:
            squared, doubt = _write_residual(routes, point.coordinates, room, depth), 0.0
        if squared <= reach and (attachment == node or reach < np.inf):
            attachment, most_to_attachment, attachment_depth = nearest, squared + doubt, depth
        elif not routes.lenient:
            break
        node = nearest
    height, slack = numbers[attachment, HEIGHT], numbers[attachment, SLACK]
    if np.sqrt(most_to_attachment) - slack < height:
        return attachment, height
    distance = np.sqrt(_write_residual(routes, point.coordinates, room, attachment_depth))
    return attachment, max(height, distance - slack)


@jit(inline=True, allocates=False)
def _likeliest(routes: Routes, children: Array, point: _Point) -> tuple[int, float, float]:
    """The child with the least score, or −1 if that is in doubt; the score; and a bound on its error."""
    numbers, nearest, best, second, longest = routes.numbers, children[0], np.inf, np.inf, 0.0
    for child in children:
        at = np.uint64(child)
        product = point.step * numbers[at, KEY_SCALE] * _whole_product(point.rounded, routes.keys, child)
        score = numbers[at, OWN_TERM] - 2 * product
        nearest = child if score < best else nearest
        best, second = min(best, score), min(second, max(best, score))
        longest = max(longest, numbers[at, SQUARED_KEY])
    error = point.step * np.sqrt(len(point.rounded)) * np.sqrt(longest) + 1e-300
    return nearest if second - best > 2 * error else -1, best, error


@jit(inline=True, allocates=False)
def _whole_product(vector: Array, keys: Array, node: int) -> np.int32:
    total = np.int32(0)
    for axis in range(len(vector)):
        total = np.int32(total + np.int32(vector[axis]) * np.int32(keys[np.uint64(node), axis]))
    return total


@jit(allocates=False)
def _nearest(routes: Routes, children: Array, room: _Room, squared: float) -> int:
    """The first child with the least ‖k‖² − 2 r · k, for the residual r of this `squared` length.

    The product is taken with r / ‖r‖, which float32 holds at any scale.
    """
    _, residual, direction = room
    numbers, norm, best, nearest = routes.numbers, np.sqrt(squared) + 1e-300, np.inf, children[0]
    for axis in range(len(residual)):
        direction[axis] = residual[axis] * (1 / norm)
    for child in children:
        product = norm * numbers[child, KEY_SCALE] * _product(direction, routes.keys, child)
        score = numbers[child, SQUARED_KEY] - 2 * product
        if score < best:
            best, nearest = score, child
    return nearest


@jit(allocates=False, reassociate=True)
def _product(vector: Array, keys: Array, node: int) -> np.float32:
    total = np.float32(0)
    for axis in range(len(vector)):
        total += vector[axis] * np.float32(keys[np.uint64(node), axis])
    return total


@jit(allocates=False)
def _write_residual(routes: Routes, point: Array, room: _Room, depth: int) -> float:
    """Write `point` less the centre of the node so deep on its path, and give the squared length of that."""
    residual, origin = room.residual, routes.origin
    for axis in range(len(residual)):
        residual[axis] = point[axis] - origin[axis]
    squared = _subtract(residual, 0.0, routes.codes, 0) if depth == 0 else 0.0
    for node in room.path[:depth]:
        squared = _subtract(residual, routes.numbers[node, SCALE], routes.codes, node)
    return squared


@jit(allocates=False, reassociate=True)
def _subtract(residual: Array, scale: float, codes: Array, node: int) -> float:
    """Take `scale` · `codes[node]` from `residual`, and give its squared length."""
    total = 0.0
    for axis in range(len(residual)):
        residual[axis] -= scale * codes[np.uint64(node), axis]
        total += residual[axis] ** 2
    return total
