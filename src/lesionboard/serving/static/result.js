// The answer's panel.
import { element } from "./dom.js";
import { aboutImage, contributions, modelName, percent, reasons, warnings, wrongKind } from "./words.js";

const MOST_CLASSES = 6;

const paragraphs = (lines, className = "") => lines.filter(Boolean).map((line) => element("p", line, { className }));

function shares(entries) {
  const rows = entries.map(([name, share]) => [
    element("span", name),
    element("progress", [], { value: share, ariaLabel: name }),
    element("span", percent(share)),
  ]);
  return element("div", rows.flat(), { className: "shares" });
}

export function resultOf(answer, views, model) {
  const foreign = views.filter((view) => view.answer.out_of_distribution);
  if (foreign.length) return [element("h2", "No answer"), ...paragraphs([wrongKind(foreign)], "warning")];
  const ranked = Object.entries(answer.probabilities).sort(([, one], [, other]) => other - one);
  const rest = ranked.slice(MOST_CLASSES);
  const about = views.map((view) => {
    const lines = aboutImage(view, model).filter(Boolean);
    return views.length > 1 ? [`${view.shortTitle}:`, ...lines].join(" ") : lines;
  });
  return [
    element("h2", answer.prediction, { id: "prediction" }),
    ...paragraphs(reasons(answer, model)),
    shares(ranked.slice(0, MOST_CLASSES)),
    ...(rest.length ? [element("details", [element("summary", `${rest.length} less probable`), shares(rest)])] : []),
    ...paragraphs(warnings(answer, views), "warning"),
    ...paragraphs([...about.flat(), ...contributions(answer, views, model)]),
    ...paragraphs([`For ${views.map((view) => view.title).join(" and ")}, by the model ${modelName(answer.model)}.`], "quiet"),
  ];
}
