// The fields for a model's clinical variables.
import { $, element } from "./dom.js";
import { Refusal } from "./service.js";

const inputs = () => [...$("clinical").querySelectorAll("input, select")];

function field({ kind, levels }) {
  if (kind === "number") return element("input", [], { type: "number", step: "any" });
  return element("select", ["", ...levels].map((level) => element("option", level || "not known", { value: level })));
}

export function offerVariables(variables) {
  const typed = new Map(inputs().map(({ name, value }) => [name, value]));
  const rows = variables.map((variable, index) => {
    const input = Object.assign(field(variable), { id: `clinical-${index}`, name: variable.name });
    input.value = typed.get(variable.name) ?? "";
    return [element("label", variable.name, { htmlFor: input.id }), input];
  });
  $("clinical").replaceChildren(...rows.flat());
}

export function clinicalValues() {
  const unreadable = inputs().find((input) => input.validity.badInput);
  if (unreadable) throw new Refusal(`Write ${unreadable.name} as a number, or leave it empty.`);
  return Object.fromEntries(inputs().filter(({ value }) => value).map(({ name, value }) => [name, value]));
}

export function clearVariables() {
  for (const input of inputs()) input.value = "";
}
