// The result as a file: one page to read or print, or JSON.
import { clinicalValues } from "./clinical.js";
import { $, element, shape } from "./dom.js";
import { draw } from "./drawing.js";

function download(content, type, views, suffix) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  element("a", [], { href, download: `${views[0].file.name.replace(/\.[^.]*$/, "")}-result.${suffix}` }).click();
  URL.revokeObjectURL(href);
}

function figure(view, shown) {
  const svg = shape("svg", { class: "scan", preserveAspectRatio: "none" });
  draw(svg, view, shown);
  const frame = view.picture.frames > 1 ? `, frame ${view.picture.frame}` : "";
  return element("figure", [svg, element("figcaption", `${view.title}${frame}`)]).outerHTML;
}

export async function savePage(views, shown, signal) {
  for (const view of views) {
    view.frame = view.answer?.frame ?? view.frame;
    await view.loadFrame(signal);
  }
  const style = [...document.styleSheets[0].cssRules].map((rule) => rule.cssText).join("\n");
  const keys = [...document.querySelectorAll(".key:not([hidden]):has(:checked)")].map((key) => key.cloneNode(true));
  for (const key of keys) key.querySelector("input").remove();
  const facts = [...Object.entries(clinicalValues()), ["Saved", new Date().toLocaleString()]];
  const page = [
    `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">`,
    `<title>Lesionboard result</title><style>${style}</style>`,
    $("result").outerHTML,
    ...views.map((view) => figure(view, shown)),
    ...[...keys, ...facts.map((fact) => element("p", fact.join(": ")))].map((part) => part.outerHTML),
    `<footer class="quiet">Made by Lesionboard, which is research software and not a medical device.</footer>`,
  ];
  download(page.join("\n"), "text/html", views, "html");
}

export function saveData(answer, views) {
  const images = views.map(({ file, name, phase, spacing, marks }) => ({ image: file.name, view: name, phase, spacing, ...marks, mask: marks.mask?.name }));
  download(JSON.stringify({ images, clinical: clinicalValues(), answer }, null, 2), "application/json", views, "json");
}
