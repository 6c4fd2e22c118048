// A view as SVG: its picture, the heat map and the outlines. Coordinates are the stored frame's pixels.
import { shape } from "./dom.js";
import { cornersOf } from "./geometry.js";

const polygon = (points, kind) => shape("polygon", { points: points.join(" "), class: kind });

export function cross([x, y], picture, kind = "") {
  const arm = picture.size[0] / 50;
  return shape("path", { d: `M${x - arm} ${y}h${2 * arm}M${x} ${y - arm}v${2 * arm}`, class: kind });
}

export function findingsShown({ answer, picture }) {
  if (!answer || answer.out_of_distribution) return [];
  return answer.findings.map((finding, index) => ({ ...finding, index })).filter(({ frame }) => frame === picture.frame);
}

function outlines(view) {
  const { marks, picture } = view;
  const own = marks.frame === picture.frame ? marks : {};
  const drawn = [
    own.outline && polygon(own.outline, "given"),
    own.box && polygon(cornersOf(own.box), "given"),
    own.click && cross(own.click, picture),
  ];
  for (const { outline, box, confidence, index } of findingsShown(view)) {
    const kind = `${confidence === null ? "given" : "found"}${index ? " other" : ""}`;
    if (confidence !== null || marks.mask) drawn.push(polygon(outline ?? cornersOf(box), kind));
    const size = picture.size[0] / 30;
    const place = { x: box[0], y: Math.max(box[1] - size / 4, picture.origin[1] + size), "font-size": size };
    if (view.answer.findings.length > 1) drawn.push(shape("text", place, index + 1));
  }
  return drawn.filter(Boolean);
}

export function draw(svg, view, shown) {
  const { url, origin, size, aspect, frame } = view.picture;
  const place = { x: origin[0], y: origin[1], width: size[0], height: size[1], preserveAspectRatio: "none" };
  svg.setAttribute("viewBox", [...origin, ...size].join(" "));
  svg.style.setProperty("--shape", size[0] / (size[1] * aspect));
  // Decoding a large picture again would flicker.
  const kept = [...svg.querySelectorAll("image")];
  const image = (href) => kept.find((each) => each.getAttribute("href") === href) ?? shape("image", { ...place, href });
  const heat = shown.heat && view.heat?.frame === frame ? [image(view.heat.url)] : [];
  svg.replaceChildren(image(url), ...heat, ...(shown.outlines ? outlines(view) : []));
}
