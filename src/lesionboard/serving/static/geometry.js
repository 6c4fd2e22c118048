// Outlines and boxes, in the image's pixels. A point is [x, y].

const CORNERS = 80; // at least, in an outline that is being adjusted
const THINNEST = 0.04; // an outline's area over its longest side squared

export const distance = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0);
export const rounded = (points) => points.map((point) => point.map(Math.round));
const edges = (outline) => outline.map((point, index) => [point, outline[(index + 1) % outline.length]]);

export function boxRound(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return [x, y, Math.max(...xs) - x, Math.max(...ys) - y];
}

export const cornersOf = ([x, y, width, height]) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];

export function enclosesArea(outline, leastSide) {
  const area = Math.abs(edges(outline).reduce((sum, [[x0, y0], [x1, y1]]) => sum + x0 * y1 - x1 * y0, 0)) / 2;
  const sides = boxRound(outline).slice(2);
  return Math.min(...sides) >= leastSide && area >= THINNEST * Math.max(...sides) ** 2;
}

export function contains(outline, [x, y]) {
  const crosses = ([[x0, y0], [x1, y1]]) => y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0);
  return edges(outline).filter(crosses).length % 2 === 1;
}

function subdivided(outline) {
  const step = edges(outline).reduce((sum, edge) => sum + distance(...edge), 0) / CORNERS;
  return edges(outline).flatMap(([from, to]) => {
    const count = Math.ceil(distance(from, to) / step);
    return Array.from({ length: count }, (_, index) => from.map((start, axis) => start + ((to[axis] - start) * index) / count));
  });
}

export const nearestOn = (outline, point) =>
  subdivided(outline).reduce((best, each) => (distance(each, point) < distance(best, point) ? each : best));

// The outline with its edge pulled from one point to another. The neighbouring part follows smoothly.
export function pulled(outline, from, to) {
  const grip = nearestOn(outline, from);
  const reach = Math.max(0.25 * Math.min(...boxRound(outline).slice(2)), 0.5 * distance(from, to), 1);
  return subdivided(outline).map((point) => {
    const share = Math.exp(-0.5 * (distance(point, grip) / reach) ** 2);
    return point.map((value, axis) => value + share * (to[axis] - from[axis]));
  });
}
