// Making elements. Text is only ever set as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, content = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[content].flat().filter(Boolean));
  return made;
}

export function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

export function say(id, text) {
  Object.assign($(id), { textContent: text ?? "", hidden: !text });
}

export function showField(id, shown) {
  $(id).hidden = $(id).labels[0].hidden = !shown;
}
